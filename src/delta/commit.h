#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/monitor.h"
#include "delta/snapshot.h"

namespace lakeload {

/// What one commit does.
struct Changes {
  /// For the history, such as `COPY INTO`.
  std::string operation;
  Properties parameters;
  Properties metrics;
  std::vector<AddFile> adds;
  std::vector<RemoveFile> removes;
  /// Validated on commit, and the protocol is raised to what it needs.
  std::optional<Metadata> metadata;
  std::vector<Txn> txns;
  /// The changes depend on the table's rows, so that even adding files is no blind append.
  bool reads_rows = false;
  /// These three are as in CommitInfo.
  std::optional<int64_t> appended_files;
  std::optional<Correction> correction;
  bool is_upsert = false;

  std::vector<ChangeFile> change_files;
};

enum class CommitOutcome : uint8_t {
  kCommitted,
  /// Nothing was committed, as the base is no longer the latest version.
  kConflict,
  /// The commit may have landed. Neither try again nor delete the files that it names.
  kUnknown,
};

/// Fails for a table with the property delta.appendOnly.
Status CheckRemovable(const Snapshot& table, std::string_view operation);

/// One attempt at the version after `base`. After an error nothing was committed. Writes a checkpoint when one is due;
/// if that fails, the monitor gets a notice.
Result<CommitOutcome> TryCommit(const Snapshot& base, const Changes& changes, const Monitor& monitor = {});

/// One attempt at version 0. The changes must have metadata.
Result<CommitOutcome> TryFirstCommit(Env env, const std::string& location, const Changes& changes);

/// The class of the error that stands for CommitOutcome::kUnknown. After any other error nothing was committed.
inline constexpr ErrorClass kCommitOutcomeUnknown{"DELTA_COMMIT_OUTCOME_UNKNOWN", ErrorKind::kCommitOutcomeUnknown};
Failure UnknownOutcomeFailure(const std::string& location, int64_t version);

/// Sleeps for a random time that grows with the number of attempts.
void BackOff(Clock& clock, int attempt);

}  // namespace lakeload
