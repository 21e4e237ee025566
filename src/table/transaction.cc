#include "table/transaction.h"

#include <ranges>

#include "delta/data_files.h"
#include "delta/log/checkpoint.h"
#include "delta/presence.h"
#include "delta/properties.h"
#include "ledger/cleanup.h"
#include "types/calendar.h"

namespace lakeload {
namespace {

// Each conflict means that another writer got through, so the bound is only reached under extreme contention.
constexpr int kMaxAttempts = 1000;
// After seven days another engine's VACUUM takes uncommitted files, and so does ours where a presence marker lapses.
constexpr int64_t kLongestWriteMicros = 6 * kMicrosPerDay;

}  // namespace

Transaction::Files::~Files() {
  const auto& [env, location, committed] = *outcome_;
  for (const std::string& path : data_files_) {
    if (!committed || !committed->contains(path)) std::ignore = env.storage.Delete(ResolveFilePath(location, path));
  }
  for (const std::string& path : side_files_) {
    if (!committed) std::ignore = env.storage.Delete(path);
  }
}

void Transaction::Files::Add(std::span<const AddFile> files) {
  data_files_.append_range(files | std::views::transform(&AddFile::path));
}

void Transaction::Files::KeepAsSideFile(const AddFile& file) {
  if (std::erase(data_files_, file.path) > 0) AddSideFile(ResolveFilePath(outcome_->location, file.path));
}

void Transaction::NoteMayHaveLanded(std::span<const AddFile> adds) {
  outcome_->committed.emplace(std::from_range, adds | std::views::transform(&AddFile::path));
}

Result<std::optional<int64_t>> Transaction::Commit(Snapshot base, const ChangeBuilder& build) {
  Clock& clock = env().clock;
  const int64_t started_micros = clock.NowMicros();
  const auto presence = TRY(AnnouncePresence(env().storage, location(), kWriterPresence));
  for (int attempt = 0; attempt < kMaxAttempts; ++attempt) {
    std::optional<Changes> changes = TRY(build(base));
    if (!changes) return std::nullopt;
    const int64_t version = base.version() + 1;
    const bool gets_checkpoint = IsCheckpointDue(base.metadata().configuration, version);
    if (gets_checkpoint) TRY(CarryLedger(base, *changes));
    const int64_t built_micros = clock.NowMicros();
    if (built_micros - started_micros >= kLongestWriteMicros) {
      return Fail("DELTA_CONCURRENT_DELETE_READ",
                  "The statement began six days ago or more, so a VACUUM of {} could take its files. Nothing was "
                  "committed; run it again.",
                  location());
    }
    TRY(monitor_.CheckCancelled());
    const CommitOutcome outcome = TRY(TryCommit(base, *changes, monitor_));
    if (outcome == CommitOutcome::kConflict) {
      BackOff(clock, attempt);
      base = TRY(base.Refresh());
      continue;
    }
    NoteMayHaveLanded(changes->adds);
    if (outcome == CommitOutcome::kUnknown) return UnknownOutcomeFailure(location(), version);
    const Status cleaned = Catching("INTERNAL_ERROR", "It failed", [&]() -> Status {
      return gets_checkpoint ? CleanUpLog(TRY(base.Refresh()), built_micros) : Status();
    });
    if (!cleaned)
      monitor_.Notice("The change is committed, but the log's clean-up stopped: " + cleaned.error().message);
    return version;
  }
  return Fail("DELTA_MAX_COMMIT_RETRIES_EXCEEDED",
              "Other writers got to the table at {} first {} times in a row. Nothing was committed; try again.",
              location(), kMaxAttempts);
}

Result<bool> Transaction::Create(const TableDefinition& definition, const std::vector<AddFile>& files) {
  Result<bool> created = CreateTable(env(), location(), definition, files);
  if (created == true || FailedWith(created, ErrorKind::kCommitOutcomeUnknown)) NoteMayHaveLanded(files);
  return created;
}

Result<std::optional<int64_t>> CommitToTable(const Snapshot& base, const ChangeBuilder& build, const Monitor& monitor) {
  return Transaction(base.env(), base.location(), monitor).Commit(base, build);
}

}  // namespace lakeload
