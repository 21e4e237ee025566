#include "delta/presence.h"

#include <algorithm>

#include "base/random.h"
#include "storage/path.h"
#include "types/calendar.h"

namespace lakeload {

Result<std::unique_ptr<OutputFile>> AnnouncePresence(Storage& storage, const std::string& location,
                                                     std::string_view kind) {
  return storage.Hold(JoinPath(location, std::string(kind) + NewUuid()));
}

bool IsPresent(Env env, const FileInfo& file) {
  // Where the store cannot tell whether a file is open.
  constexpr int64_t kLongestRunMicros = 7 * kMicrosPerDay;
  const Result<std::unique_ptr<InputFile>> opened = env.storage.Open(file.path);
  if (FailedWith(opened, ErrorKind::kPathNotFound)) return false;
  const std::optional<bool> is_open = opened ? (*opened)->IsOpenForWriting() : std::nullopt;
  return is_open.value_or(env.clock.NowMicros() - file.modified_micros < kLongestRunMicros);
}

Result<std::optional<int64_t>> EarliestPresence(Env env, const std::string& location, std::string_view kind) {
  std::optional<int64_t> earliest;
  for (const std::string& name : TRY(env.storage.ListNames(location, kind))) {
    if (!name.starts_with(kind)) break;
    const std::optional<FileInfo> file = TRY(env.storage.Stat(JoinPath(location, name)));
    if (file && IsPresent(env, *file)) earliest = std::min(file->modified_micros, earliest.value_or(INT64_MAX));
  }
  return earliest;
}

}  // namespace lakeload
