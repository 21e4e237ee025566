#include "formats/excel/workbook.h"

#include <algorithm>
#include <charconv>
#include <map>

#include "base/text.h"
#include "formats/excel/package.h"
#include "storage/path.h"

namespace lakeload {
namespace {

constexpr size_t kMostHeldBytes = size_t{1} << 30;

// A part that is read whole. `held` counts what the callbacks keep of it.
struct PartReader final : XmlHandler {
  std::function<void(std::string_view, Attributes)> on_start;
  std::function<void(std::string_view)> on_end = [](std::string_view) {};
  std::function<void(std::string_view)> on_text = [](std::string_view) {};
  size_t held = 0;

  void OnStart(std::string_view name, Attributes attributes) override { on_start(LocalName(name), attributes); }
  void OnEnd(std::string_view name) override { on_end(LocalName(name)); }
  void OnText(std::string_view text) override { on_text(text); }

  Status Read(InputFile& file, std::string_view name) {
    const std::unique_ptr<WorkbookPart> part = TRY(WorkbookPart::Open(file, name, *this));
    if (!part) return DamagedWorkbookFailure(file, Format("it lacks {}", Quoted(name)));
    while (TRY(part->ParseMore())) {
      if (held > kMostHeldBytes)
        return Fail("RECORD_TOO_LARGE", "{} has over 1 GiB of strings or styles, which is the limit.",
                    file.info().path);
    }
    return {};
  }
};

struct Relationship {
  std::string id;
  std::string kind;
  std::string part;
};

Result<std::vector<Relationship>> RelationshipsOf(InputFile& file, std::string_view part) {
  const std::string folder(part.substr(0, part.rfind('/') + 1));
  std::vector<Relationship> all;
  PartReader reader;
  reader.on_start = [&](std::string_view name, XmlHandler::Attributes attributes) {
    const std::string_view target = AttributeOf(attributes, "Target");
    if (name != "Relationship") return;
    all.emplace_back(std::string(AttributeOf(attributes, "Id")), std::string(FileName(AttributeOf(attributes, "Type"))),
                     target.starts_with('/') ? std::string(target.substr(1)) : folder + std::string(target));
    reader.held += 1024 + target.size();
  };
  TRY(reader.Read(file, Format("{}_rels/{}.rels", folder, part.substr(folder.size()))));
  return all;
}

const std::string* PartWith(const std::vector<Relationship>& all, std::string Relationship::* field,
                            std::string_view value) {
  const auto found = std::ranges::find(all, value, field);
  return found == all.end() ? nullptr : &found->part;
}

Status ReadStyles(InputFile& file, const std::string& part, Workbook& book) {
  // By a format's id, its place among the workbook's.
  std::map<int, uint32_t> places;
  bool in_cell_formats = false;
  PartReader reader;
  reader.on_start = [&](std::string_view name, XmlHandler::Attributes attributes) {
    in_cell_formats |= name == "cellXfs";
    const bool is_style = name == "xf" && in_cell_formats;
    if (!is_style && name != "numFmt") return;
    const std::string_view text = AttributeOf(attributes, "numFmtId");
    const std::string_view code = AttributeOf(attributes, "formatCode");
    int id = 0;
    std::from_chars(text.begin(), text.end(), id);
    const auto [place, is_new] = places.try_emplace(id, book.formats.size());
    if (is_new) book.formats.push_back(is_style ? NumberFormat::BuiltIn(id) : NumberFormat::Parse(code));
    if (is_style) book.styles.push_back(place->second);
    reader.held += 256 + (128 * code.size());
  };
  reader.on_end = [&](std::string_view name) { in_cell_formats &= name != "cellXfs"; };
  return reader.Read(file, part);
}

Status ReadStrings(InputFile& file, const std::string& part, Workbook& book) {
  bool in_text = false;
  // A reading aid above Japanese text.
  bool in_phonetics = false;
  std::string text;
  PartReader reader;
  reader.on_start = [&](std::string_view name, XmlHandler::Attributes) {
    in_phonetics |= name == "rPh";
    in_text = name == "t" && !in_phonetics;
  };
  reader.on_text = [&](std::string_view piece) {
    if (in_text) text += piece;
    reader.held = book.strings.size() + text.size() + (book.string_ends.size() * sizeof(uint32_t));
  };
  reader.on_end = [&](std::string_view name) {
    in_text = false;
    in_phonetics &= name != "rPh";
    if (name != "si") return;
    AppendCellText(std::exchange(text, {}), book.strings);
    book.string_ends.push_back(static_cast<uint32_t>(book.strings.size()));
    reader.held += sizeof(uint32_t);
  };
  return reader.Read(file, part);
}

}  // namespace

std::optional<CellPlace> CellPlace::Parse(std::string_view reference) {
  CellPlace place;
  const char* at = reference.begin();
  for (; at != reference.end() && IsAsciiLetter(*at) && place.column <= kSheetColumns; ++at)
    place.column = (place.column * 26) + (*at & 0x1F);
  const bool is_whole = at == reference.end() || std::from_chars(at, reference.end(), place.row).ptr == reference.end();
  if (!is_whole || reference.empty() || place.column > kSheetColumns || place.row < 0 || place.row > kSheetRows)
    return std::nullopt;
  return place;
}

std::optional<CellRange> CellRange::Parse(std::string_view reference) {
  const std::vector<std::string_view> corners = Split(reference, ':');
  const std::optional<CellPlace> first = CellPlace::Parse(corners.front());
  const std::optional<CellPlace> last = corners.size() == 2 ? CellPlace::Parse(corners.back()) : CellPlace();
  if (!first || !last || corners.size() > 2 || (corners.size() == 1 && (first->row == 0 || first->column == 0)))
    return std::nullopt;
  return CellRange{{std::max<int64_t>(first->column, 1), std::max<int64_t>(first->row, 1)},
                   {last->column > 0 ? last->column : kSheetColumns, last->row > 0 ? last->row : kSheetRows},
                   first->row > 0};
}

void AppendCellText(std::string_view escaped, std::string& out) {
  for (size_t at = escaped.find("_x"); at != std::string_view::npos && at + 7 <= escaped.size();
       at = escaped.find("_x")) {
    uint16_t unit = 0;
    const char* const digits = escaped.begin() + at + 2;
    const bool is_escape = digits[4] == '_' && std::from_chars(digits, digits + 4, unit, 16).ptr == digits + 4 &&
                           (unit & 0xF800) != 0xD800;
    out += escaped.substr(0, is_escape ? at : at + 2);
    if (is_escape) AppendUtf8(unit, out);
    escaped.remove_prefix(at + (is_escape ? 7 : 2));
  }
  out += escaped;
}

Result<Workbook> Workbook::Open(InputFile& file) {
  const std::vector<Relationship> top = TRY(RelationshipsOf(file, ""));
  const std::string* const main = PartWith(top, &Relationship::kind, "officeDocument");
  if (main == nullptr) return DamagedWorkbookFailure(file, "it holds no workbook");
  if (main->ends_with(".bin")) return DamagedWorkbookFailure(file, "it is a binary .xlsb file. Save it as .xlsx");
  const std::vector<Relationship> parts = TRY(RelationshipsOf(file, *main));

  Workbook book;
  PartReader reader;
  reader.on_start = [&](std::string_view name, XmlHandler::Attributes attributes) {
    const std::string_view from_1904 = AttributeOf(attributes, "date1904");
    book.counts_from_1904 |= from_1904 == "1" || from_1904 == "true";
    if (name != "sheet") return;
    const auto part = std::ranges::find(parts, AttributeOf(attributes, "id"), &Relationship::id);
    if (part == parts.end() || part->kind != "worksheet") return;
    const Sheet& sheet = book.sheets.emplace_back(std::string(AttributeOf(attributes, "name")), part->part,
                                                  ToLower(AttributeOf(attributes, "state")).ends_with("hidden"));
    reader.held += 1024 + sheet.name.size() + sheet.part.size();
  };
  TRY(reader.Read(file, *main));
  if (book.sheets.empty()) return DamagedWorkbookFailure(file, "it has no sheet");
  if (const std::string* part = PartWith(parts, &Relationship::kind, "styles")) TRY(ReadStyles(file, *part, book));
  if (const std::string* part = PartWith(parts, &Relationship::kind, "sharedStrings"))
    TRY(ReadStrings(file, *part, book));
  return book;
}

}  // namespace lakeload
