#include "delta/log/log_segment.h"

#include <map>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "delta/log/commit_check.h"
#include "storage/path.h"
#include "types/text/quantity_text.h"

namespace lakeload {
namespace {

constexpr size_t kVersionDigits = 20;

std::string VersionPrefix(int64_t version) { return Format("{:020}", version); }

// Only a hint of where to start listing, so whatever is wrong with the file is no error.
int64_t LastCheckpointHint(Storage& storage, const std::string& location) {
  const std::string text = ReadWholeFile(storage, LogPath(location, kLastCheckpointName)).value_or("");
  const auto json = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  const auto version = json.find("version");
  return version != json.end() && version->is_number_unsigned() ? version->get<int64_t>() : 0;
}

// How many files make up the checkpoint that a file with this ending belongs to; nothing if it belongs to none.
std::optional<int64_t> CheckpointParts(std::string_view ending) {
  constexpr size_t kUuidLength = 36;
  const std::vector<std::string_view> words = Split(ending, '.');
  if (words.size() < 2 || words[0] != "checkpoint") return std::nullopt;
  const bool is_parquet = words.back() == "parquet";
  if (words.size() == 2 && is_parquet) return 1;
  if (words.size() == 3 && words[1].size() == kUuidLength && (is_parquet || words.back() == "json")) return 1;
  if (words.size() == 4 && is_parquet && ParseCount(words[1])) return ParseCount(words[2]);
  return std::nullopt;
}

Result<LogSegment> ListFrom(Storage& storage, const std::string& location, int64_t first, std::optional<int64_t> last) {
  const auto names = TRY(IfFound(storage.ListNames(LogPath(location, ""), VersionPrefix(first))));
  if (!names) return LogSegment();

  LogSegment segment;
  std::map<std::pair<int64_t, int64_t>, std::vector<std::string>> checkpoint_files;
  for (const std::string& name : *names) {
    const std::optional<int64_t> version = VersionOfLogFile(name);
    if (!version) continue;
    const std::string_view ending = std::string_view(name).substr(kVersionDigits + 1);
    if (ending == "json") {
      segment.version = *version;
    } else if (const std::optional<int64_t> parts = CheckpointParts(ending)) {
      std::vector<std::string>& files = checkpoint_files[{*version, *parts}];
      files.push_back(name);
      if (std::ssize(files) != *parts) continue;
      segment.version = *version;
      if (*version > last.value_or(*version)) continue;
      segment.checkpoint_version = *version;
      segment.checkpoint_names = files;
    }
  }
  return segment;
}

}  // namespace

std::string LogPath(std::string_view location, std::string_view name) {
  return JoinPath(JoinPath(location, kLogFolder), name);
}

std::string CommitPath(std::string_view location, int64_t version) {
  return LogPath(location, VersionPrefix(version) + ".json");
}

std::string CheckpointPath(std::string_view location, int64_t version) {
  return LogPath(location, VersionPrefix(version) + ".checkpoint.parquet");
}

Result<std::optional<LogSegment>> FindLogSegment(Storage& storage, const std::string& location,
                                                 std::optional<int64_t> version) {
  const int64_t hint = LastCheckpointHint(storage, location);
  LogSegment segment = TRY(ListFrom(storage, location, hint, version));
  if (hint != 0 && segment.checkpoint_names.empty()) segment = TRY(ListFrom(storage, location, 0, version));
  if (segment.version < 0) return std::nullopt;
  if (version && (*version < 0 || *version > segment.version)) {
    return Fail("DELTA_VERSION_NOT_FOUND", "The table at {} has no version {}. Its latest is {}.", location, *version,
                segment.version);
  }
  segment.version = version.value_or(segment.version);
  return segment;
}

std::optional<int64_t> VersionOfLogFile(std::string_view name) {
  if (name.size() <= kVersionDigits || name[kVersionDigits] != '.') return std::nullopt;
  return ParseCount(name.substr(0, kVersionDigits));
}

Result<Actions> ReadCommit(Storage& storage, const std::string& location, int64_t version, ActionScope scope) {
  const std::string path = CommitPath(location, version);
  const std::string lines = TRY(ReadWholeFile(storage, path));
  TRY(CheckCommit(lines, path));
  return ActionsFromJson(lines, scope, path);
}

}  // namespace lakeload
