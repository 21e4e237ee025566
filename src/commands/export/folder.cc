#include "commands/export/folder.h"

#include <algorithm>

#include "base/text.h"
#include "catalog/authority.h"
#include "storage/path.h"

namespace lakeload {
namespace {

constexpr std::string_view kLogFolder = "_delta_log";

// A killed export leaves one.
bool IsTemporaryFile(std::string_view name) { return name.starts_with('.') && name.ends_with(".tmp"); }

// What Spark, Databricks or Lakeload may have written there.
bool IsDataFile(std::string_view name) {
  const std::string lower = ToLower(name);
  const auto starts = [&](std::string_view start) { return lower.starts_with(start); };
  const auto ends = [&](std::string_view end) { return lower.ends_with(end); };
  return IsTemporaryFile(name) || std::ranges::any_of(Split("part- _success _started_ _committed_", ' '), starts) ||
         std::ranges::any_of(Split(".csv .tsv .json .jsonl .parquet .orc .avro .gz .crc", ' '), ends);
}

Status AddContents(const CommandContext& context, const ResolvedPath& top, const std::string& folder,
                   std::vector<FileInfo>& contents) {
  TRY(context.monitor.CheckCancelled());
  for (FileInfo& entry : TRY(IfFound(context.env.storage.List(folder))).value_or(std::vector<FileInfo>())) {
    const std::string_view name = FileName(entry.path);
    const std::string shown = JoinPath(top.shown, RelativePath(entry.path, top.path));
    if (name == kLogFolder)
      return Fail("UNSUPPORTED_OVERWRITE.TABLE", "{} is a Delta table, which an export never replaces.",
                  ParentPath(shown));
    if (entry.is_link || (!entry.is_folder && !IsDataFile(name))) {
      return Fail("UNSUPPORTED_OVERWRITE.PATH",
                  "An overwrite would delete {}, which is {}. Choose a folder that holds only the export.", shown,
                  entry.is_link ? "a link" : "no data file");
    }
    if (entry.is_folder) TRY(AddContents(context, top, entry.path, contents));
    contents.push_back(std::move(entry));
  }
  return {};
}

}  // namespace

Status CheckExportFolder(const CommandContext& context, const ResolvedPath& folder) {
  Catalog& catalog = context.resolver.catalog();
  const std::optional<FileInfo> info = TRY(context.env.storage.Stat(folder.path));
  if (info && !info->is_folder)
    return Fail("PATH_ALREADY_EXISTS", "{} is a file, and an export is a folder of files.", folder.shown);
  if (IsWithin(folder.path, catalog.warehouse()) &&
      !std::ranges::contains(TRY(catalog.Holding(folder.path)), ObjectKind::kVolume, &CatalogObject::kind))
    return Fail("INVALID_PATH", "{} lies in the warehouse. Choose a volume, or a folder of your own.", folder.shown);
  // A folder above may be one that the principal cannot read.
  for (std::string_view above = folder.path; above.size() > 1 && !above.ends_with('/'); above = ParentPath(above)) {
    if (context.env.storage.Stat(JoinPath(above, kLogFolder)).value_or(std::nullopt))
      return Fail("DELTA_INVALID_FORMAT", "{} is a Delta table. Write to it with INSERT, or export elsewhere.", above);
  }
  return {};
}

Result<bool> HoldsFiles(Storage& storage, const std::string& folder) {
  for (const FileInfo& entry : TRY(IfFound(storage.List(folder))).value_or(std::vector<FileInfo>())) {
    if (entry.is_folder && !entry.is_link ? TRY(HoldsFiles(storage, entry.path))
                                          : !IsTemporaryFile(FileName(entry.path)))
      return true;
  }
  return false;
}

Result<std::vector<FileInfo>> ListReplaced(const CommandContext& context, const ResolvedPath& folder) {
  for (const CatalogObject& object : TRY(context.resolver.catalog().ExternalObjects())) {
    if (!IsWithin(object.location, folder.path) || object.location == folder.path) continue;
    return Fail("UNSUPPORTED_OVERWRITE.PATH", "{} holds the {} {}, which an export never replaces.", folder.shown,
                KindName(object.kind), SpellName(object.name));
  }
  std::vector<FileInfo> contents;
  TRY(AddContents(context, folder, folder.path, contents));
  return contents;
}

Storage& WatchedStorage::Reading(const std::string& path) {
  // A listing elsewhere may have led here through a link.
  if (!was_read_ && IsWithin(IsUrl(path) ? path : inner_.Canonical(path).value_or(path), folder_)) was_read_ = true;
  return inner_;
}

}  // namespace lakeload
