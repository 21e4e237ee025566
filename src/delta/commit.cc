#include "delta/commit.h"

#include <algorithm>

#include "base/random.h"
#include "base/text.h"
#include "delta/change_feed.h"
#include "delta/clustering.h"
#include "delta/feature_upkeep.h"
#include "delta/features.h"
#include "delta/log/checkpoint.h"
#include "delta/log/commit_check.h"
#include "delta/log/log_segment.h"
#include "delta/properties.h"
#include "delta/schema/schema_json.h"
#include "delta/schema/validation.h"

namespace lakeload {
namespace {

constexpr int kMaxSends = 4;

Status CheckChangeFeedNames(const Schema& schema) {
  for (const std::string& name : FieldNames(WithFeedColumns({}))) {
    if (FindField(schema, name)) {
      return Fail("DELTA_TABLE_ALREADY_CONTAINS_CDC_COLUMNS",
                  "The change data feed reserves the column name {}. Rename the column.", QuoteName(name));
    }
  }
  return {};
}

// Puts new metadata into `actions`, with the protocol that it needs if that is not the table's already.
Status SetMetadata(Metadata metadata, const Snapshot* base, bool is_restore, Actions& actions) {
  // What another engine set stays as it is, known to us or not.
  Properties changed;
  std::erase_if(metadata.configuration, [&](const auto& property) {
    if (is_restore || (base != nullptr && std::ranges::contains(base->metadata().configuration, property)))
      return false;
    return changed.insert(property).second;
  });
  for (const auto& [key, value] : TRY(NormalizeProperties(changed))) metadata.configuration[key] = value;
  metadata = TRY(WithFeatureState(std::move(metadata), base, is_restore));

  const Schema schema = TRY(SchemaFromJson(metadata.schema_json));
  if (!is_restore) TRY(CheckNoNewVoid(schema, base != nullptr ? base->schema() : Schema()));
  TRY(ValidateSchema(schema, metadata.partition_columns));
  TRY(CheckFeaturesInUse(metadata.configuration));
  if (HasChangeFeed(metadata.configuration)) TRY(CheckChangeFeedNames(schema));
  Protocol protocol =
      TRY(RequiredProtocol(schema, metadata.configuration, base != nullptr ? base->protocol() : Protocol()));
  if (base == nullptr || protocol != base->protocol()) actions.protocol = std::move(protocol);
  if (metadata.configuration.contains(kClusteringProperty)) actions.domains.push_back(TRY(ClusteringDomain(metadata)));
  std::erase_if(metadata.configuration, [](const auto& property) { return IsProtocolRequest(property.first); });
  actions.metadata = std::move(metadata);
  return {};
}

// `base` is null for the first commit.
Result<std::string> EncodeCommit(const Changes& changes, const Snapshot* base, Clock& clock) {
  Actions actions{
      .txns = changes.txns, .removes = changes.removes, .adds = changes.adds, .change_files = changes.change_files};
  actions.commit_info = {
      .timestamp = clock.NowMillis(),
      .operation = changes.operation,
      .parameters = changes.parameters,
      .read_version = base != nullptr ? std::optional(base->version()) : std::nullopt,
      .isolation_level = base != nullptr && changes.reads_rows && !IsSerializable(base->metadata().configuration)
                             ? "WriteSerializable"
                             : "Serializable",
      .is_blind_append = changes.removes.empty() && !changes.reads_rows,
      .metrics = changes.metrics,
      .engine_info = "Lakeload",
      .txn_id = NewUuid(),
      .appended_files = changes.appended_files,
      .correction = changes.correction,
      .is_upsert = changes.is_upsert ? std::optional(true) : std::nullopt,
  };
  if (changes.metadata) TRY(SetMetadata(*changes.metadata, base, changes.operation == "RESTORE", actions));
  const CommitMarks marks = TRY(StampCommit(base, actions));
  return WithCommitChecksum(ActionsToJson(actions, marks));
}

// The `txnId` in `content` is unique, so finding the same bytes at `path` means that they are ours.
Result<CommitOutcome> PutCommit(Env env, const std::string& path, const std::string& content) {
  for (int send = 0; send < kMaxSends; ++send) {
    const Result<PutOutcome> put = env.storage.PutIfAbsent(path, content);
    if (!put && send == 0) return Failure(put.error());
    if (put == PutOutcome::kCreated) return CommitOutcome::kCommitted;
    // Even "already exists" can be about our own entry, if the store's client sent it twice.
    if (const Result<std::string> found = ReadWholeFile(env.storage, path)) {
      if (*found != content) return CommitOutcome::kConflict;
      // It is visible, but perhaps not durable. Writing the same bytes again settles that.
      if (env.storage.Replace(path, content)) return CommitOutcome::kCommitted;
    }
    BackOff(env.clock, send);
  }
  return CommitOutcome::kUnknown;
}

// Clean-up deletes the oldest commits first. If it has passed the base, the next version's name may have been free
// only because that was deleted too, and a commit that lies behind a checkpoint is never read.
bool IsReplayed(const Snapshot& base, int64_t version) {
  if (base.IsStillInLog() == true) return true;
  const auto segment = FindLogSegment(base.env().storage, base.location(), std::nullopt);
  return segment && *segment && (*segment)->checkpoint_version < version && base.Refresh().has_value();
}

void CheckpointIfDue(const Snapshot& base, const Changes& changes, const Monitor& monitor) {
  const int64_t version = base.version() + 1;
  if (!IsCheckpointDue((changes.metadata ? *changes.metadata : base.metadata()).configuration, version)) return;
  const Status status = Catching("INTERNAL_ERROR", "Writing it failed",
                                 [&] { return base.AtVersion(version).and_then(WriteCheckpoint); });
  if (!status) {
    monitor.Notice(Format("Version {} is committed, but has no checkpoint: {}", version, status.error().message));
  }
}

}  // namespace

void BackOff(Clock& clock, int attempt) {
  constexpr int kMaxDoublings = 8;
  const uint64_t longest_micros = uint64_t{1000} << std::min(attempt, kMaxDoublings);
  clock.SleepMicros(static_cast<int64_t>(RandomBits() % longest_micros));
}

Status CheckRemovable(const Snapshot& table, std::string_view operation) {
  if (BooleanProperty(table.metadata().configuration, "delta.appendOnly") != true) return {};
  return Fail("DELTA_CANNOT_MODIFY_APPEND_ONLY",
              "{} would remove rows from the table at {}, which has the property delta.appendOnly.", operation,
              table.location());
}

Result<CommitOutcome> TryCommit(const Snapshot& base, const Changes& changes, const Monitor& monitor) {
  TRY(CheckWritable(base));
  if (std::ranges::any_of(changes.removes, &RemoveFile::data_change)) TRY(CheckRemovable(base, changes.operation));
  const std::string content = TRY(EncodeCommit(changes, &base, base.env().clock));
  if (!TRY(base.IsStillInLog())) return CommitOutcome::kConflict;

  const int64_t version = base.version() + 1;
  const CommitOutcome outcome = TRY(PutCommit(base.env(), CommitPath(base.location(), version), content));
  if (outcome != CommitOutcome::kCommitted) return outcome;
  if (!IsReplayed(base, version)) return CommitOutcome::kUnknown;
  CheckpointIfDue(base, changes, monitor);
  return outcome;
}

Result<CommitOutcome> TryFirstCommit(Env env, const std::string& location, const Changes& changes) {
  const std::string content = TRY(EncodeCommit(changes, nullptr, env.clock));
  // In a log that was cleaned up, the name of version 0 is free again.
  if (TRY(FindLogSegment(env.storage, location, std::nullopt))) return CommitOutcome::kConflict;
  return PutCommit(env, CommitPath(location, 0), content);
}

Failure UnknownOutcomeFailure(const std::string& location, int64_t version) {
  return Fail(kCommitOutcomeUnknown,
              "Storage did not confirm version {} of the table at {}, so it may or may not be committed. DESCRIBE "
              "HISTORY shows which. It is safe to run a COPY INTO without 'force' again.",
              version, location);
}

}  // namespace lakeload
