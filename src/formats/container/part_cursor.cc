#include "formats/container/part_cursor.h"

#include <algorithm>

#include "base/text.h"
#include "formats/excel/package.h"
#include "formats/file_endings.h"
#include "formats/read_fault.h"

namespace lakeload {
namespace {

// Many banks and shops give the name `.xls` to text, so that Excel opens it.
Status CheckIsTextNamedXls(const Content& content) {
  const InputFile& file = content.file();
  if (FormatOfContent(content.head()) == FileFormat::kXml)
    return DamagedWorkbookFailure(file, "it is HTML or XML. Open it in a spreadsheet program, and save it as .xlsx");
  if (EndingOf(file.info().path) == "xls") return {};
  return DamagedWorkbookFailure(file, "it is none. If it is text, read it with the format CSV");
}

Status CheckSuitsFormat(const Content& content, FileFormat format) {
  const std::string& name = content.file().info().path;
  switch (content.kind()) {
    case Content::Kind::kOldOffice:
      return Fail(kDamagedFile,
                  "Cannot read {}: it is an old .xls file, or has a password. Save it as .xlsx, without one.", name);
    case Content::Kind::kOpenDocument:
      return Fail(kDamagedFile, "Cannot read {}: it is an OpenDocument file. Save it as .xlsx or as CSV.", name);
    case Content::Kind::kOffice:
      if (format == FileFormat::kExcel) return {};
      return Fail(kDamagedFile, "Cannot read {} as {}: it is an Office document. A workbook has the format EXCEL.",
                  name, FormatName(format));
    default: return format == FileFormat::kExcel ? CheckIsTextNamedXls(content) : Status();
  }
}

// The format may have been taken from the archive's name, which is then wrong twice.
Status CheckAgreesWithArchive(const SourceFile& member, const SourceFile& archive, FileFormat format) {
  const std::optional<FileFormat> own = FormatOfFileName(member.shown);
  if (!own || own == format || FormatOfFileName(archive.shown) != format) return {};
  return Fail(kDamagedFile,
              "Cannot read {} as {}: its name says {}. Name that format, or choose other members with the option "
              "archivePathFilter.",
              member.shown, FormatName(format), FormatName(*own));
}

ByteRange RecordsToRead(const SourceFile& source, const ByteRange& range) {
  const int64_t loaded = source.sequel ? source.sequel->loaded_bytes : 0;
  return loaded > 0 ? ByteRange{.begin = loaded, .first_record = loaded} : range;
}

}  // namespace

PartCursor::PartCursor(const ReadRequest& request, const SourceFile& source, InputFile& file, const ByteRange& range)
    : request_(request),
      source_(source),
      file_(file),
      range_(RecordsToRead(source, range)),
      // A workbook is a zip, which Content makes seekable in any case.
      as_text_(request.options.format <= FileFormat::kText),
      loaded_(std::from_range, source.sequel ? source.sequel->loaded_parts : std::vector<FilePart>()),
      replaced_(std::from_range, source.sequel ? source.sequel->replaced_parts : std::vector<FilePart>()) {}

InputFile& PartCursor::file() const {
  if (sheet_) return *sheet_;
  return content_ ? content_->file() : file_;
}

std::string_view PartCursor::sheet() const {
  return sheet_ && book_->sheets.size() > 1 ? std::string_view(sheet_->sheet().name) : "";
}

Failure PartCursor::Explain(Error error) const {
  const std::string& name = source().shown;
  if (const size_t at = error.message.find(name); at != std::string::npos && !sheet().empty())
    error.message.insert(at + name.size(), Format(" (sheet {})", Quoted(sheet())));
  if (members_ && FormatOfFileName(name) != request_.options.format && error.message.contains(name))
    error.message += " To leave out this member, choose the others with the option archivePathFilter.";
  return Failure(std::move(error));
}

Result<bool> PartCursor::Next() {
  if (!std::exchange(has_started_, true) && TRY(OpenFile())) return true;
  return TRY(NextSheet()) || (members_ && TRY(NextMember()));
}

// True if the file itself is the one part.
Result<bool> PartCursor::OpenFile() {
  if (request_.options.format == FileFormat::kBinaryFile) return true;
  if (range_.begin > 0) return !TRY(Content::IsPacked(file_));
  Content content = TRY(Content::Of(file_, as_text_));
  if (content.is_compressed() || content.kind() != Content::Kind::kOther) range_ = {};
  if (!content.is_archive()) {
    content_ = std::move(content);
    return Enter();
  }
  parts_.emplace();
  members_ = TRY(Members::Open(archive_.emplace(std::move(content)), source_, request_.options.listing));
  return false;
}

Result<bool> PartCursor::NextMember() {
  for (content_.reset(); TRY(members_->Next()); content_.reset()) {
    const FilePart whole{.member = members_->path()};
    const auto replaced = replaced_.lower_bound(whole);
    if (!members_->is_selected() && (replaced == replaced_.end() || replaced->member != whole.member)) continue;
    has_selected_member_ = true;
    if (members_->is_link()) notes_.emplace_back("Passed over links in an archive");
    if (members_->is_link() || loaded_.contains(whole)) continue;
    TRY(CheckAgreesWithArchive(members_->source(), source_, request_.options.format));
    content_ = TRY(members_->OpenContent(as_text_));
    if (TRY(Enter()) ? Takes(whole) : TRY(NextSheet())) return true;
  }
  if (!has_selected_member_) {
    notes_.emplace_back(request_.options.listing.member_filter ? "No member matches archivePathFilter"
                                                               : "Found no member that is neither hidden nor empty");
  }
  return false;
}

// True if the content is a part itself, and false if its sheets are.
Result<bool> PartCursor::Enter() {
  if (const Status suits = CheckSuitsFormat(*content_, request_.options.format); !suits) return Explain(suits.error());
  if (content_->kind() != Content::Kind::kOffice) return true;
  TRY(OpenWorkbook());
  return false;
}

Status PartCursor::OpenWorkbook() {
  if (!parts_) parts_.emplace();
  const Workbook& book = book_.emplace(TRY(Workbook::Open(content_->file())));
  choice_ = TRY(ChooseSheets(content_->file(), book, request_.options.excel, request_.hints.names));
  const std::vector<const Sheet*> chosen = std::exchange(choice_.sheets, {});
  const bool is_selected = !members_ || members_->is_selected();
  for (const Sheet& sheet : book.sheets) {
    if ((is_selected && std::ranges::contains(chosen, &sheet)) || replaced_.contains({member(), sheet.name}))
      choice_.sheets.push_back(&sheet);
  }
  std::ranges::reverse(choice_.sheets);
  const auto is_new = [&](const Sheet* sheet) { return !loaded_.contains({member(), sheet->name}); };
  if (!choice_.note.empty() && std::ranges::any_of(chosen, is_new)) notes_.push_back(choice_.note);
  return {};
}

Result<bool> PartCursor::NextSheet() {
  sheet_.reset();
  while (!choice_.sheets.empty()) {
    const Sheet& sheet = *choice_.sheets.back();
    choice_.sheets.pop_back();
    if (!Takes({member(), sheet.name})) continue;
    sheet_ = std::make_unique<SheetFile>(content_->file(), *book_, sheet, choice_.range);
    return true;
  }
  return false;
}

bool PartCursor::Takes(FilePart part) {
  if (loaded_.contains(part)) return false;
  parts_->push_back(std::move(part));
  return true;
}

}  // namespace lakeload
