#include "delta/snapshot.h"

#include <algorithm>
#include <mutex>
#include <unordered_map>

#include "delta/data_files.h"
#include "delta/features.h"
#include "delta/log/checkpoint.h"
#include "delta/log/log_segment.h"
#include "delta/schema/column_mapping.h"
#include "delta/schema/schema_json.h"

namespace lakeload {
namespace {

constexpr ErrorClass kTruncatedLog{"DELTA_TRUNCATED_TRANSACTION_LOG", ErrorKind::kLogMissing};
constexpr ErrorClass kGapInLog{"DELTA_VERSIONS_NOT_CONTIGUOUS", ErrorKind::kLogMissing};

// Keeps the newest action for each key, in the order in which they came.
template <typename Action>
class Reconciler {
 public:
  void Put(const std::string& key, Action action) {
    Erase(key);
    positions_.emplace(key, slots_.size());
    slots_.emplace_back(std::move(action));
  }

  void Erase(const std::string& key) {
    if (const auto node = positions_.extract(key)) slots_[node.mapped()].reset();
  }

  std::vector<Action> Take() {
    std::vector<Action> actions;
    actions.reserve(positions_.size());
    for (std::optional<Action>& slot : slots_) {
      if (slot) actions.push_back(*std::move(slot));
    }
    return actions;
  }

 private:
  std::unordered_map<std::string, size_t> positions_;
  std::vector<std::optional<Action>> slots_;
};

// Gives each notice once, and keeps those that come before anyone listens.
class Notices {
 public:
  void Add(const std::string& text) {
    const std::scoped_lock lock(mutex_);
    if (std::ranges::contains(texts_, text)) return;
    texts_.push_back(text);
    if (listener_) listener_(text);
  }

  void SendTo(const Monitor& monitor) {
    const std::scoped_lock lock(mutex_);
    if (listener_ || !monitor.on_notice) return;
    listener_ = monitor.on_notice;
    std::ranges::for_each(texts_, listener_);
  }

 private:
  std::mutex mutex_;
  std::vector<std::string> texts_;
  std::function<void(const std::string&)> listener_;
};

bool IsLogMissing(const Error& error) { return error.kind == ErrorKind::kLogMissing; }

Failure NotATable(const std::string& location) {
  return Fail(kNotADeltaTable, "There is no Delta table at {}.", location);
}

}  // namespace

struct Snapshot::State {
  Env env;
  std::string location;
  TimeZone zone;
  std::shared_ptr<Notices> notices = std::make_shared<Notices>();
  LogSegment segment;
  // The newest log file, as it was before it was read.
  FileInfo head;
  std::optional<Protocol> protocol;
  std::optional<Metadata> metadata;
  Schema schema;
  std::map<std::string, Txn> txns;

  using Apply = std::function<void(Actions)>;

  // Calls `apply` with the actions of each log file that makes up the version of `files` and comes after version
  // `known`. Commits are read by number, as a listing can miss one that was written while it ran.
  [[nodiscard]] Status Replay(const LogSegment& files, int64_t known, ActionScope scope, const Schema& stored,
                              const Apply& apply) const {
    if (known < files.checkpoint_version) {
      Result<Actions> checkpoint = ReadCheckpoint(env.storage, location, files.checkpoint_names, scope, stored);
      if (FailedWith(checkpoint, ErrorKind::kCorruptFile))
        return ReplayWithoutCheckpoint(files, checkpoint.error(), scope, stored, apply);
      apply(TRY(std::move(checkpoint)));
      known = files.checkpoint_version;
    }
    for (int64_t version = known + 1; version <= files.version; ++version) {
      std::optional<Actions> actions = TRY(IfFound(ReadCommit(env.storage, location, version, scope)));
      if (!actions) {
        return Fail(version == 0 ? kTruncatedLog : kGapInLog,
                    "Version {} of the table at {} cannot be rebuilt, as {} is missing. It was cleaned up or deleted.",
                    files.version, location, CommitPath(location, version));
      }
      apply(*std::move(actions));
    }
    return {};
  }

  // A checkpoint only repeats what the checkpoint and the commits before it say.
  [[nodiscard]] Status ReplayWithoutCheckpoint(const LogSegment& files, const Error& damage, ActionScope scope,
                                               const Schema& stored, const Apply& apply) const {
    LogSegment earlier;
    if (files.checkpoint_version > 0)
      earlier = TRY(FindLogSegment(env.storage, location, files.checkpoint_version - 1)).value_or(LogSegment());
    earlier.version = files.version;
    Status replayed = Replay(earlier, -1, scope, stored, apply);
    if (!replayed && IsLogMissing(replayed.error())) {
      return Fail(kCorruptCheckpoint,
                  "{} The log no longer has all the commits that it stands for. Restore the file from a backup.",
                  damage.message);
    }
    if (replayed) {
      notices->Add(damage.message +
                   " The log before it was read instead. Delete the checkpoint, as other engines may fail on it.");
    }
    return replayed;
  }

  // The same table and session, with nothing read yet.
  [[nodiscard]] State Unread() const { return {env, location, zone, notices}; }

  // Moves on to a later version.
  Result<Snapshot> AdvanceTo(LogSegment target) && {
    const int64_t known = segment.version;
    segment = std::move(target);
    std::optional<FileInfo> newest = TRY(env.storage.Stat(CommitPath(location, segment.version)));
    if (!newest && !segment.checkpoint_names.empty()) {
      newest = TRY(env.storage.Stat(LogPath(location, segment.checkpoint_names.front())));
    }
    head = newest.value_or(FileInfo());

    if (known < segment.checkpoint_version) txns.clear();
    TRY(Replay(segment, known, ActionScope::kTableState, {}, [&](Actions actions) {
      if (actions.protocol) protocol = std::move(actions.protocol);
      if (actions.metadata) metadata = std::move(actions.metadata);
      for (const Txn& txn : actions.txns) txns[txn.app_id] = txn;
    }));
    if (!protocol || !metadata) {
      return Fail("DELTA_STATE_RECOVER_ERROR", "The log of the table at {} has no {} at version {}.", location,
                  protocol ? "metadata" : "protocol", segment.version);
    }
    TRY(CheckLogReadable(*protocol, location));
    Result<Schema> parsed = SchemaFromJson(metadata->schema_json);
    if (!parsed) {
      return Fail(parsed.error(), "Cannot open the table at {}. {}", location, parsed.error().message);
    }
    schema = *std::move(parsed);
    return Snapshot(std::make_shared<const State>(std::move(*this)));
  }
};

Result<std::optional<Snapshot>> Snapshot::Find(Env env, const std::string& location) {
  Result<Snapshot> table = Open(env, location);
  if (FailedWith(table, ErrorKind::kNotADeltaTable)) return std::nullopt;
  return table;
}

Result<Snapshot> Snapshot::Open(Env env, const std::string& location, std::optional<int64_t> version) {
  std::optional<LogSegment> segment = TRY(FindLogSegment(env.storage, location, version));
  if (!segment) return NotATable(location);
  return State{env, location}.AdvanceTo(*std::move(segment));
}

Result<Snapshot> Snapshot::Refresh() const {
  std::optional<LogSegment> segment = TRY(FindLogSegment(env().storage, location(), std::nullopt));
  if (!segment) return NotATable(location());
  const bool continues = segment->version >= version() && TRY(IsStillInLog());
  return (continues ? State(*state_) : state_->Unread()).AdvanceTo(*std::move(segment));
}

Result<Snapshot> Snapshot::AtVersion(int64_t version) const {
  std::optional<LogSegment> segment = TRY(FindLogSegment(env().storage, location(), version));
  if (!segment) return NotATable(location());
  return state_->Unread().AdvanceTo(*std::move(segment));
}

Result<bool> Snapshot::IsStillInLog() const {
  const FileInfo& head = state_->head;
  const std::optional<FileInfo> now = TRY(env().storage.Stat(head.path));
  return now && now->size == head.size && now->modified_micros == head.modified_micros;
}

Snapshot Snapshot::WithSchema(Schema schema) const {
  auto state = std::make_shared<State>(*state_);
  state->metadata = metadata();
  state->metadata->schema_json = SchemaToJson(schema);
  state->metadata = WithMappedColumns(*state->metadata).value_or(*state->metadata);
  state->schema = SchemaFromJson(state->metadata->schema_json).value_or(std::move(schema));
  return Snapshot(std::move(state));
}

Result<Snapshot> Snapshot::WithMetadata(Metadata metadata) const {
  auto state = std::make_shared<State>(*state_);
  state->schema = TRY(SchemaFromJson(metadata.schema_json));
  // Column mapping counts only where the protocol has it.
  if (MappingOf(metadata.configuration) != MappingOf(this->metadata().configuration))
    state->protocol = TRY(RequiredProtocol(state->schema, metadata.configuration, protocol()));
  state->metadata = std::move(metadata);
  return Snapshot(std::move(state));
}

Snapshot Snapshot::InSession(const TimeZone& zone, const Monitor& monitor) const {
  auto state = std::make_shared<State>(*state_);
  state->zone = zone;
  state->notices->SendTo(monitor);
  return Snapshot(std::move(state));
}

Env Snapshot::env() const { return state_->env; }
const TimeZone& Snapshot::zone() const { return state_->zone; }
const std::string& Snapshot::location() const { return state_->location; }
int64_t Snapshot::version() const { return state_->segment.version; }
int64_t Snapshot::modified_micros() const { return state_->head.modified_micros; }
const Protocol& Snapshot::protocol() const { return *state_->protocol; }
const Metadata& Snapshot::metadata() const { return *state_->metadata; }
const Schema& Snapshot::schema() const { return state_->schema; }

std::optional<int64_t> Snapshot::TxnVersion(const std::string& app_id) const {
  const auto found = state_->txns.find(app_id);
  if (found == state_->txns.end()) return std::nullopt;
  return found->second.version;
}

Result<std::vector<AddFile>> Snapshot::Files() const { return TRY(ReconciledActions()).adds; }

Result<Actions> Snapshot::ReconciledActions() const {
  Reconciler<AddFile> adds;
  Reconciler<RemoveFile> removes;
  Reconciler<DomainMetadata> domains;
  const Schema stored = TRY(SchemaToRead(*this));
  TRY(state_->Replay(state_->segment, -1, ActionScope::kAllState, stored, [&](Actions actions) {
    for (RemoveFile& file : actions.removes) {
      const std::string key = FileKey(file.path, file.deletion_vector);
      adds.Erase(key);
      removes.Put(key, std::move(file));
    }
    for (AddFile& file : actions.adds) {
      const std::string key = FileKey(file.path, file.deletion_vector);
      removes.Erase(key);
      adds.Put(key, std::move(file));
    }
    for (const DomainMetadata& domain : actions.domains) domains.Put(domain.domain, domain);
  }));

  Actions reconciled{.protocol = protocol(),
                     .metadata = metadata(),
                     .domains = domains.Take(),
                     .removes = removes.Take(),
                     .adds = adds.Take()};
  std::erase_if(reconciled.domains, [](const DomainMetadata& domain) { return domain.removed; });
  for (const auto& [app_id, txn] : state_->txns) reconciled.txns.push_back(txn);
  return reconciled;
}

}  // namespace lakeload
