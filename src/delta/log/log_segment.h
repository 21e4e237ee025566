#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "delta/log/action_codec.h"
#include "storage/storage.h"

namespace lakeload {

inline constexpr std::string_view kLogFolder = "_delta_log";
inline constexpr std::string_view kLastCheckpointName = "_last_checkpoint";

std::string LogPath(std::string_view location, std::string_view name);
std::string CommitPath(std::string_view location, int64_t version);
std::string CheckpointPath(std::string_view location, int64_t version);

/// The log files that make up one version: a complete checkpoint, if there is one, and the commits after it.
struct LogSegment {
  int64_t version = -1;
  int64_t checkpoint_version = -1;
  std::vector<std::string> checkpoint_names;
};

/// For the given version, or the latest. Nothing if there is no log. Gaps show when the commits are read.
Result<std::optional<LogSegment>> FindLogSegment(Storage& storage, const std::string& location,
                                                 std::optional<int64_t> version);

/// The version that a file in the log folder belongs to, if its name starts with one.
std::optional<int64_t> VersionOfLogFile(std::string_view name);

/// Fails with kPathNotFound if the log lacks the commit.
Result<Actions> ReadCommit(Storage& storage, const std::string& location, int64_t version, ActionScope scope);

}  // namespace lakeload
