#include <utility>

#include "commands/catalog/storage_access.h"
#include "commands/commands.h"
#include "storage/path.h"

namespace lakeload {
namespace {

constexpr std::string_view kBadPath = "INVALID_PATH";

Result<FileInfo> StatExisting(Storage& storage, const ResolvedPath& path) {
  std::optional<FileInfo> info = TRY(storage.Stat(path.path));
  if (!info) return Fail(kPathNotFound, "The path {} does not exist.", path.shown);
  return *std::move(info);
}

Row ListRow(std::string_view shown, const FileInfo& info) {
  const std::string_view slash = info.is_folder ? "/" : "";
  return {Format("{}{}", shown, slash), Format("{}{}", FileName(shown), slash), info.size, info.modified_micros / 1000};
}

enum class Need : uint8_t { kExistingFile, kPlaceForFile };

Result<ResolvedPath> CheckFile(Storage& storage, ResolvedPath path, std::string_view text, Need need) {
  const std::optional<FileInfo> info =
      need == Need::kExistingFile ? TRY(StatExisting(storage, path)) : TRY(storage.Stat(path.path));
  if (text.ends_with('/') || (info && info->is_folder)) {
    return Fail(kBadPath, "{} is a folder. Name a file in it.", path.shown);
  }
  return path;
}

Result<ResolvedPath> ResolveFile(const CommandContext& context, const StringLiteral& text, Need need, Use use) {
  return context.source.At(text.span,
                           CheckFile(context.env.storage, TRY(context.ResolvePath(text, use)), text.text, need));
}

// A link stands for itself, not for its target, so that PUT and REMOVE change nothing outside the volume.
Result<ResolvedPath> ResolveVolumeEntry(const CommandContext& context, const StringLiteral& text, Need need, Use use) {
  const ResolvedPath given = TRY(context.ResolvePath(text, Use::kNone));
  if (IsUrl(given.path) && !given.volume_location) return ResolveFile(context, text, need, use);
  if (!given.volume_location) {
    return context.source.FailAt(
        text.span, "INVALID_VOLUME_PATH",
        "This must be a file in a bucket, or in a volume: /Volumes/catalog/schema/volume/name.");
  }
  ResolvedPath file = TRY(ResolveFile(context, text, need, use));
  const ResolvedPath folder = TRY(context.ResolvePath({std::string(ParentPath(file.shown)), text.span}, Use::kNone));
  if (!IsWithin(folder.path, file.volume_location.value())) {
    return context.source.FailAt(text.span, "INVALID_VOLUME_PATH", "{} is a link that leaves the volume.",
                                 folder.shown);
  }
  file.path = JoinPath(folder.path, FileName(file.shown));
  return file;
}

}  // namespace

Result<CommandResult> Run(const CommandContext& context, const ListStatement& statement) {
  TRY(UseStorageAccess(context, statement.access, TRY(context.ResolvePath(statement.path, Use::kNone)).path,
                       Use::kDescribe));
  const ResolvedPath path = TRY(context.ResolvePath(statement.path, Use::kDescribe));
  CommandResult result{{{"path", TypeKind::kString},
                        {"name", TypeKind::kString},
                        {"size", TypeKind::kLong},
                        {"modification_time", TypeKind::kLong}}};
  const FileInfo info = TRY(context.source.At(statement.path.span, StatExisting(context.env.storage, path)));
  for (const FileInfo& entry : info.is_folder ? TRY(context.env.storage.List(path.path)) : std::vector{info}) {
    if (statement.limit == std::ssize(result.rows)) break;
    result.rows.push_back(ListRow(JoinPath(path.shown, RelativePath(entry.path, path.path)), entry));
  }
  return result;
}

Result<CommandResult> Run(const CommandContext& context, const PutStatement& statement) {
  const ResolvedPath from = TRY(ResolveFile(context, statement.local_file, Need::kExistingFile, Use::kRead));
  const ResolvedPath to = TRY(ResolveVolumeEntry(context, statement.volume_file, Need::kPlaceForFile, Use::kWrite));
  if (!statement.overwrite && TRY(context.env.storage.Stat(to.path))) {
    return context.source.FailAt(statement.volume_file.span, "PATH_ALREADY_EXISTS",
                                 "The file {} already exists. Add OVERWRITE to replace it.", to.shown);
  }
  TRY(context.env.storage.Copy(from.path, to.path, statement.overwrite));
  return CommandResult();
}

Result<CommandResult> Run(const CommandContext& context, const GetStatement& statement) {
  const ResolvedPath from = TRY(ResolveVolumeEntry(context, statement.volume_file, Need::kExistingFile, Use::kRead));
  const ResolvedPath to = TRY(ResolveFile(context, statement.local_file, Need::kPlaceForFile, Use::kWrite));
  // Copy puts a new file in the place of the old, which must not happen to a device such as /dev/null.
  if (TRY(context.env.storage.Stat(to.path))) {
    if (!context.env.storage.Open(to.path)) {
      return context.source.FailAt(statement.local_file.span, kBadPath, "{} is no ordinary, readable file.", to.shown);
    }
  }
  TRY(context.env.storage.Copy(from.path, to.path, true));
  return CommandResult();
}

Result<CommandResult> Run(const CommandContext& context, const RemoveStatement& statement) {
  TRY(context.env.storage.Delete(
      TRY(ResolveVolumeEntry(context, statement.volume_file, Need::kExistingFile, Use::kWrite)).path));
  return CommandResult();
}

}  // namespace lakeload
