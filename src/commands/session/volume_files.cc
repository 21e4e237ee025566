#include "lakeload/volume_files.h"

#include <algorithm>

#include "base/text.h"
#include "commands/session/state.h"
#include "storage/path.h"

namespace lakeload {
namespace {

constexpr std::string_view kNotInVolume = "INVALID_VOLUME_PATH";
constexpr std::string_view kBadPath = "INVALID_PATH";
constexpr size_t kLongestName = 255;
constexpr size_t kLongestPath = 2048;

struct Place : ResolvedPath {
  // Nothing if it does not exist.
  std::optional<FileInfo> info;

  [[nodiscard]] bool is_volume() const { return path == volume_location; }
  [[nodiscard]] bool is_folder() const { return is_volume() || (info && info->is_folder); }
  [[nodiscard]] Failure Missing(std::string_view what) const {
    return Fail(kPathNotFound, "There is no {} {}.", what, shown);
  }
};

Result<Place> Locate(const CommandContext& context, const std::string& text, Use use) {
  if (!text.starts_with("/Volumes/"))
    return Fail(kNotInVolume, "This must be a path in a volume: /Volumes/catalog/schema/volume/name.");
  if (text.size() > kLongestPath ||
      std::ranges::max(Split(text, '/'), {}, &std::string_view::size).size() > kLongestName)
    return Fail(kBadPath, "A path may have {} bytes, and a name in it {}.", kLongestPath, kLongestName);
  Place place{TRY(context.ResolvePath({text}, use))};
  if (!place.volume_location || !IsWithin(place.path, *place.volume_location))
    return Fail(kNotInVolume, "{} is a link that leaves the volume.", place.shown);
  place.info = TRY(context.env.storage.Stat(place.path));
  return place;
}

// What is replaced or deleted is a link itself, not its target.
Result<std::string> OwnPath(const CommandContext& context, const Place& place) {
  return JoinPath(TRY(Locate(context, std::string(ParentPath(place.shown)), Use::kWrite)).path, FileName(place.shown));
}

// The usual error would be one of the disk, and blame the server.
Status CheckCanCreate(const CommandContext& context, const Place& place) {
  for (std::string path = place.path; path != place.volume_location; path = ParentPath(path)) {
    const std::optional<FileInfo> info = path == place.path ? std::nullopt : TRY(context.env.storage.Stat(path));
    if (!info) continue;
    if (info->is_folder) break;
    return Fail(kBadPath, "{} would lie below a file.", place.shown);
  }
  return {};
}

VolumeEntry EntryOf(std::string shown, const FileInfo& info) {
  std::string name(FileName(shown));
  return {std::move(shown), std::move(name), info.is_folder, info.size, info.modified_micros};
}

Result<std::vector<FileInfo>> Contents(const CommandContext& context, const Place& folder) {
  if (!folder.is_folder()) return folder.Missing("folder");
  return folder.info ? context.env.storage.List(folder.path) : std::vector<FileInfo>();
}

// Of an upload that is under way, or was killed: `.UUID.tmp`.
bool IsDraft(const FileInfo& file) {
  const std::string_view name = FileName(file.path);
  return !file.is_folder && name.size() == 41 && name.starts_with('.') && name.ends_with(".tmp") &&
         name.find_first_not_of("0123456789abcdef-", 1) == 37;
}

}  // namespace

Result<VolumeFile> Session::OpenVolumeFile(const std::string& path) {
  VolumeFile opened;
  TRY(state_->AsStatement([&](const CommandContext& context) -> Status {
    const Place place = TRY(Locate(context, path, Use::kRead));
    if (!place.info || place.is_folder()) return place.Missing("file");
    const std::shared_ptr<InputFile> file = TRY(context.env.storage.Open(place.path));
    opened = {EntryOf(place.shown, file->info()),
              [file](int64_t offset, std::span<char> into) { return file->ReadAt(offset, into); }};
    return {};
  }));
  return opened;
}

Status Session::WriteVolumeFile(const std::string& path, bool overwrite,
                                const std::function<Status(const ByteSink&)>& write) {
  return state_->AsStatement([&](const CommandContext& context) -> Status {
    const Place place = TRY(Locate(context, path, Use::kWrite));
    if (path.ends_with('/') || place.is_folder())
      return Fail(kBadPath, "{} is a folder. Name a file in it.", place.shown);
    if (place.info && !overwrite) return Fail("PATH_ALREADY_EXISTS", "The file {} already exists.", place.shown);
    TRY(CheckCanCreate(context, place));
    const std::unique_ptr<OutputFile> file =
        TRY(context.env.storage.CreateWhole(TRY(OwnPath(context, place)), overwrite));
    TRY(write([&](std::string_view bytes) { return file->Append(bytes); }));
    return file->Close();
  });
}

Status Session::DeleteVolumeFile(const std::string& path) {
  return state_->AsStatement([&](const CommandContext& context) -> Status {
    const Place place = TRY(Locate(context, path, Use::kWrite));
    if (!place.info || place.is_folder()) return place.Missing("file");
    return context.env.storage.Delete(TRY(OwnPath(context, place)));
  });
}

Result<std::vector<VolumeEntry>> Session::ListVolumeFolder(const std::string& path, const std::string& from,
                                                           size_t most) {
  std::vector<VolumeEntry> entries;
  TRY(state_->AsStatement([&](const CommandContext& context) -> Status {
    const Place folder = TRY(Locate(context, path, Use::kRead));
    std::vector<FileInfo> files = TRY(Contents(context, folder));
    std::ranges::sort(files, {}, &FileInfo::path);
    for (const FileInfo& file : files) {
      if (entries.size() == most) break;
      if (FileName(file.path) < from || IsDraft(file)) continue;
      std::string shown = JoinPath(folder.shown, FileName(file.path));
      if (!file.is_link || Locate(context, shown, Use::kRead)) entries.push_back(EntryOf(std::move(shown), file));
    }
    return {};
  }));
  return entries;
}

Status Session::CreateVolumeFolder(const std::string& path) {
  return state_->AsStatement([&](const CommandContext& context) -> Status {
    const Place place = TRY(Locate(context, path, Use::kWrite));
    if (place.info && !place.is_folder()) return Fail("PATH_ALREADY_EXISTS", "{} is a file.", place.shown);
    TRY(CheckCanCreate(context, place));
    return context.env.storage.CreateFolder(place.path);
  });
}

Status Session::DeleteVolumeFolder(const std::string& path) {
  return state_->AsStatement([&](const CommandContext& context) -> Status {
    const Place folder = TRY(Locate(context, path, Use::kWrite));
    if (folder.is_volume()) return Fail(kBadPath, "{} is the volume itself. DROP VOLUME removes it.", folder.shown);
    const std::vector<FileInfo> files = TRY(Contents(context, folder));
    if (!std::ranges::all_of(files, IsDraft))
      return Fail("DIRECTORY_NOT_EMPTY", "The folder {} is not empty.", folder.shown);
    for (const FileInfo& draft : files) TRY(context.env.storage.Delete(draft.path));
    if (IsUrl(folder.path))
      return context.env.storage.DeleteIfUnchanged({.path = folder.path, .is_folder = true}).transform([](bool) {});
    return context.env.storage.Delete(TRY(OwnPath(context, folder)));
  });
}

}  // namespace lakeload
