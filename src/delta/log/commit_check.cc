#include "delta/log/commit_check.h"

#include <algorithm>

#include "base/text.h"
#include "delta/log/action_codec.h"
#include "delta/log/checksums.h"
#include "delta/properties.h"

namespace lakeload {
namespace {

constexpr std::string_view kOpening = R"({"commitInfo":{)";
constexpr std::string_view kOpeningWithoutChecksum = R"({"commitInfo":{"engineInfo":"Lakeload",)";

// Release 0.1 wrote no checksum. But its first line tells what must follow: the metadata, the ledger's `txn`, the
// removes and the adds, in that order.
bool IsCutShort(std::string_view text) {
  if (!text.ends_with('\n')) return true;
  const std::vector<std::string_view> lines = Split(text, '\n');
  const auto count = [&](std::string_view kind) {
    const std::string start = Format(R"({{"{}":)", kind);
    return std::ranges::count_if(lines, [&](std::string_view line) { return line.starts_with(start); });
  };
  const CommitInfo info =
      ActionsFromJson(lines[0], ActionScope::kCommitInfo, "").value_or(Actions()).commit_info.value_or(CommitInfo());
  const auto has_fewer = [&](std::string_view kind, std::initializer_list<const char*> metrics) {
    const int64_t found = count(kind);
    return std::ranges::any_of(metrics, [&](const char* name) { return found < IntegerProperty(info.metrics, name); });
  };
  const bool is_load = info.operation == "COPY INTO" || info.operation == "STREAMING UPDATE";
  const bool changes_metadata =
      info.operation.starts_with("CREATE") || (info.metrics.empty() && !is_load && info.operation != "DELETE");
  return (changes_metadata && count("metaData") == 0) || (is_load && count("txn") == 0) ||
         has_fewer("remove", {"numRemovedFiles", "numTargetFilesRemoved"}) ||
         has_fewer("add", {"numFiles", "numAddedFiles", "numTargetFilesAdded", "numRestoredFiles"});
}

}  // namespace

std::string WithCommitChecksum(std::string_view lines) { return WithChecksum(lines, kOpening); }

Status CheckCommit(std::string_view lines, std::string_view path) {
  if (MatchesChecksum(lines, kOpening) == false) {
    return Fail(
        kCorruptLog,
        "{} does not match its checksum, so it was cut short or changed. Restore the file from a backup. If you "
        "edited it on purpose, take lakeloadChecksum out of its first line.",
        path);
  }
  if (lines.starts_with(kOpeningWithoutChecksum) && IsCutShort(lines))
    return Fail(kCorruptLog, "{} lacks actions that its first line tells of. Restore the file from a backup.", path);
  return {};
}

}  // namespace lakeload
