#include "formats/file_format.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "formats/file_endings.h"

namespace lakeload {
namespace {

struct Spelling {
  std::string_view name;
  std::string_view endings;
  std::string_view magic;
};

// In the order of FileFormat.
constexpr auto kSpellings =
    std::to_array<Spelling>({{"CSV", "csv tsv psv"},
                             {"JSON", "json jsonl ndjson geojson"},
                             {"XML", "xml"},
                             {"EXCEL", "xlsx xlsm xlsb xls"},
                             {"TEXT", "log"},
                             {"PARQUET", "parquet parq pq", "PAR1"},
                             {"AVRO", "avro", "Obj\1"},
                             {"ORC", "orc", "ORC"},
                             {"BINARYFILE", "pdf png jpg jpeg gif tif tiff docx pptx mp3 mp4 wav"}});

template <typename Predicate>
std::optional<FileFormat> FindFormat(Predicate matches) {
  const auto* found = std::ranges::find_if(kSpellings, matches);
  if (found == kSpellings.end()) return std::nullopt;
  return static_cast<FileFormat>(found - kSpellings.begin());
}

}  // namespace

std::string_view FormatName(FileFormat format) { return kSpellings.at(std::to_underlying(format)).name; }

Result<FileFormat> ParseFileFormat(std::string_view name) {
  if (const auto format = FindFormat([&](const Spelling& known) { return EqualsIgnoreCase(known.name, name); }))
    return *format;
  std::vector<std::string> names;
  names.reserve(kSpellings.size());
  for (const Spelling& known : kSpellings) names.emplace_back(known.name);
  return Fail("COPY_INTO_SOURCE_FILE_FORMAT_NOT_SUPPORTED", "Lakeload cannot read the format {}. It reads {}.{}",
              Quoted(name), Join(names, ", "), Suggestion(name, names));
}

std::optional<FileFormat> FormatOfFileName(std::string_view name) {
  const std::string ending = EndingOf(name);
  return FindFormat([&](const Spelling& known) { return std::ranges::contains(Split(known.endings, ' '), ending); });
}

FileFormat FormatOfContent(std::string_view start) {
  // A header may start with the same letters, but text holds no NUL.
  const auto has_magic = [&](const Spelling& known) {
    return !known.magic.empty() && start.starts_with(known.magic) && start.contains('\0');
  };
  if (const std::optional<FileFormat> format = FindFormat(has_magic)) return *format;
  start = Trim(start.substr(start.starts_with("\uFEFF") ? 3 : 0));
  if (start.starts_with('{') || (start.starts_with('[') && Trim(start.substr(1)).starts_with('{')))
    return FileFormat::kJson;
  return start.starts_with('<') ? FileFormat::kXml : FileFormat::kCsv;
}

}  // namespace lakeload
