#include "formats/source/file_names.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "storage/path.h"

namespace lakeload {

std::string_view WhyPassedOver(std::string_view name, bool is_folder) {
  static constexpr std::array kUnfinished = {".tmp", ".part", ".filepart", ".crdownload", "._COPYING_"};
  if (name.starts_with('.') || (name.starts_with('_') && !(is_folder && name.contains('='))))
    return "hidden: its name starts with . or _";
  if (name.starts_with("~$")) return "the lock file of an open Office document";
  return std::ranges::any_of(kUnfinished, [&](const char* ending) { return name.ends_with(ending); })
             ? "its name says that it is unfinished"
             : "";
}

std::string AsText(std::string name) { return FindInvalidUtf8(name) ? PercentEncode(name, "/._-= ") : std::move(name); }

void AddFolderValues(std::string_view relative, SourceFile& file) {
  if (!relative.contains('=')) return;
  for (const std::string_view folder : Split(ParentPath(relative), '/')) {
    const size_t equals = folder.find('=');
    if (equals == 0 || equals == std::string_view::npos) continue;
    const std::string_view value = folder.substr(equals + 1);
    const bool is_null = value.empty() || value == "__HIVE_DEFAULT_PARTITION__";
    file.folder_values.emplace_back(AsText(PercentDecode(folder.substr(0, equals))),
                                    is_null ? std::nullopt : std::optional(AsText(PercentDecode(value))));
  }
}

Failure DeltaSourceFailure(std::string_view what, std::string_view remedy) {
  return Fail("COPY_INTO_SOURCE_FILE_FORMAT_NOT_SUPPORTED",
              "{} is a Delta table, whose files also hold deleted rows. Read it as a table.{}{}", what,
              remedy.empty() ? "" : " ", remedy);
}

Failure WithShownPath(Error error, std::string_view path, std::string_view shown) {
  error.message = ReplaceAll(error.message, path, shown);
  return Failure(std::move(error));
}

}  // namespace lakeload
