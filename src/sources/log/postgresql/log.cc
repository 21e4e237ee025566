#include <algorithm>
#include <mutex>

#include "base/random.h"
#include "base/text.h"
#include "sources/database/postgresql.h"
#include "sources/log/change_log.h"
#include "sources/log/copy_rows.h"
#include "sources/log/postgresql/change_stream.h"
#include "sources/log/postgresql/publication.h"
#include "sources/log/postgresql/tables.h"

namespace lakeload {
namespace {

using Session = PostgresqlSession;

constexpr int kOldestVersion = 130000;
constexpr int kFirstWithIdleTimeout = 140000;
constexpr int kFirstWithPageRanges = 140000;
constexpr int kFirstWithFailover = 170000;
constexpr std::string_view kInUse = "55006";
constexpr std::string_view kNoSuchObject = "42704";

std::string LsnText(uint64_t position) { return Format("{:X}/{:X}", position >> 32, position & UINT32_MAX); }
uint64_t LsnOf(const std::string& text) {
  return (std::stoull(text, nullptr, 16) << 32) | std::stoull(text.substr(text.find('/') + 1), nullptr, 16);
}

// It prints values as a copy has them, and may wait, or be silent while a batch is written, for any time. With the last
// two settings, the server notices within 30 seconds that this machine is gone, and frees what it held.
Result<std::shared_ptr<Session>> OpenSession(const DriverSettings& settings, const Monitor& monitor, bool replicates) {
  std::shared_ptr<Session> session = TRY(Session::Open(settings, monitor, replicates));
  TRY(session->Execute(
      "SET standard_conforming_strings = on; SET DateStyle = ISO; SET TimeZone = UTC; SET extra_float_digits = 3; "
      "SET bytea_output = hex; SET statement_timeout = 0; SET lock_timeout = 0; SET wal_sender_timeout = 0; "
      "SET idle_in_transaction_session_timeout = 0; SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 2"));
  if (session->version() >= kFirstWithIdleTimeout) TRY(session->Execute("SET idle_session_timeout = 0"));
  return session;
}

class PostgresqlLog final : public ChangeLog {
 public:
  PostgresqlLog(const PlanContext& context, DriverSettings settings, std::shared_ptr<Session> control,
                const LogOptions& options)
      : context_(context),
        settings_(std::move(settings)),
        control_(std::move(control)),
        slot_(options.slot.empty() ? options.reader : options.slot),
        owns_slot_(options.slot.empty()),
        publication_(*control_, options.publication.empty() ? options.reader : options.publication,
                     options.publication.empty()) {}

  Status CheckServer() {
    if (control_->version() < kOldestVersion) return NotReady("is older than PostgreSQL 13. Use cursor_column");
    const TextRow facts = TRY(Run("SET synchronous_commit = local; SELECT "
                                  "current_setting('wal_level'), pg_is_in_recovery(), rolreplication OR rolsuper, "
                                  "quote_ident(rolname), current_setting('synchronous_standby_names') "
                                  "FROM pg_roles WHERE rolname = session_user"))
                              .at(0);
    if (facts[0] != "logical")
      return NotReady("does not log rows. Run ALTER SYSTEM SET wal_level = logical, and restart it");
    if (facts[1] == "t") return NotReady("is a standby. Connect to the primary, or use cursor_column");
    may_count_as_standby_ = facts[4].contains('*');
    // Some hosts grant the right in their own way, so only the attempt tells.
    Result<std::shared_ptr<Session>> session = OpenReplication();
    if (!session && facts[2] != "t")
      return NotReady(Format("does not let this user read its log. Run ALTER ROLE {} REPLICATION", facts[3]));
    spare_ = TRY(std::move(session));
    origin_ = TRY(spare_->Run("IDENTIFY_SYSTEM")).at(0)[0];
    return {};
  }

  Status Lock() override {
    return Execute(Format("SELECT pg_advisory_lock(hashtextextended({}, 0))", Session::Literal(slot_)));
  }

  Result<bool> IsAwaited() override {
    return !TRY(Run("SELECT 1 FROM pg_locks h JOIN pg_locks w USING (locktype, database, classid, objid, objsubid) "
                    "WHERE locktype = 'advisory' AND h.pid = pg_backend_pid() AND NOT w.granted"))
                .empty();
  }

  Result<uint64_t> End(bool is_exact) override {
    snapshot_.reset();
    followed_.clear();
    has_publication_.reset();
    if (is_exact) TRY(Flush());
    return LsnOf(TRY(Run("SELECT pg_current_wal_flush_lsn()")).at(0)[0]);
  }

  Result<LogTable> Describe(std::span<const std::string> name) override {
    if (!has_publication_) has_publication_ = TRY(publication_.Look());
    return publication_.Describe(name, /*adds=*/false);
  }

  Result<LogTable> Follow(std::span<const std::string> name) override {
    if (!has_publication_) has_publication_ = TRY(publication_.Look());
    if (has_publication_ == false) {
      // A slot cannot decode what came before its publication.
      TRY(DropSlot());
      TRY(publication_.Create());
      has_publication_ = true;
    }
    LogTable table = TRY(publication_.Describe(name, /*adds=*/true));
    followed_.insert(OidOf(table));
    return table;
  }

  Status UnfollowOthers() override {
    if (!has_publication_) has_publication_ = TRY(publication_.Look());
    return publication_.KeepOnly(followed_);
  }

  Result<std::string> OriginAt(uint64_t position) override {
    const std::optional<SlotState> slot = TRY(FindSlot());
    return slot && slot->confirmed <= position && position <= slot->end ? origin_ : "";
  }

  Result<TableCopy> OpenCopy(const LogTable& table, size_t sessions) override {
    if (!snapshot_) snapshot_ = TRY(ExportSnapshot());
    TableCopy copy{snapshot_->position, snapshot_->micros};
    copy.sessions.push_back(TRY(OpenInSnapshot(table, snapshot_->name, "")));
    const PgTableSize size = TRY(SizeOf(*control_, table));
    copy.estimated_rows = size.estimated_rows;
    // One that waited would queue behind an ALTER TABLE, which waits for the first.
    while (copy.sessions.size() < sessions && size.estimated_rows >= kLeastSharedRows) {
      Result<std::shared_ptr<RemoteDatabase>> more = OpenInSnapshot(table, snapshot_->name, "NOWAIT");
      if (!more) break;
      copy.sessions.push_back(*std::move(more));
    }
    if (!table.shape.partitions.empty() || control_->version() < kFirstWithPageRanges) return copy;
    const auto count = std::ssize(copy.sessions);
    for (int64_t share = 0; share < count; ++share) {
      copy.shares.push_back(Format("ctid >= '({},0)'", size.pages * share / count));
      if (share + 1 < count) copy.shares.back() += Format(" AND ctid < '({},0)'", size.pages * (share + 1) / count);
    }
    return copy;
  }

  Result<uint64_t> Read(const LogRead& read) override {
    snapshot_.reset();
    if (!stream_ || !stream_->CanReadFrom(read.from)) TRY(StartStream(read.from));
    Result<uint64_t> reached = stream_->Read(read);
    if (!reached) stream_.reset();
    return reached;
  }

  Status Acknowledge(uint64_t position, bool waits) override {
    if (stream_ && !may_count_as_standby_) {
      TRY(stream_->Acknowledge(position));
      if (!waits) return {};
      // A server that finds the connection closed may not read what came before.
      for (int left = 500; left > 0 && TRY(FindSlot()).value_or(SlotState{position}).confirmed < position; --left)
        context_.env.clock.SleepMicros(2000);
      return {};
    }
    // The server would make its own commits wait for a stream that has once confirmed a position.
    if (stream_ && !waits && position < advanced_ + kBytesBetweenAdvances) return {};
    stream_.reset();
    const std::optional<SlotState> slot = TRY(FindSlot());
    advanced_ = position;
    if (!slot || slot->confirmed >= position) return {};
    return WhenSlotIsFree(
        *control_, Format("SELECT pg_replication_slot_advance({}, '{}')", Session::Literal(slot_), LsnText(position)));
  }

  Result<std::optional<std::string>> CurrentValue(const LogTable& table, const Field& column, const Schema& keys,
                                                  std::span<const std::string_view> cells) override {
    const auto found = std::ranges::find(table.remote.columns, column.name, &RemoteColumn::name);
    if (found == table.remote.columns.end()) return std::nullopt;
    const std::string name = Session::Quote(column.name);
    std::string query =
        Format("SELECT {0}, pg_typeof({0})::oid FROM {1} WHERE num_nulls({0}) = 0", name, table.remote.name);
    for (size_t i = 0; i < keys.size(); ++i) {
      query += Format(
          " AND {} = {}", Session::Quote(keys[i].name),
          Session::Literal(keys[i].type.Is(TypeKind::kBinary) ? "\\x" + ToHex(cells[i]) : std::string(cells[i])));
    }
    const std::vector<TextRow> rows = TRY(Run(query));
    if (rows.empty()) return std::nullopt;
    return std::string(PgCellMaker(*found, std::stoul(rows[0][1])).CellOf(rows[0][0]));
  }

  Status Remove() override {
    TRY(DropSlot());
    return publication_.Drop();
  }

 private:
  static constexpr uint64_t kBytesBetweenAdvances = 16 << 20;

  struct SlotState {
    uint64_t confirmed = 0;
    // Of the whole log.
    uint64_t end = 0;
  };

  struct ExportedSnapshot {
    // The snapshot lasts until its next command.
    std::shared_ptr<Session> session;
    std::string name;
    uint64_t position = 0;
    int64_t micros = 0;
  };

  [[nodiscard]] Failure NotReady(std::string_view why) const {
    return Fail(kLogNotReady, "{} leads to a server that {}.", settings_.shown, why);
  }

  Result<std::vector<TextRow>> Run(const std::string& sql) {
    const std::scoped_lock lock(mutex_);
    return control_->Run(sql);
  }

  Status Execute(const std::string& sql) {
    return Run(sql).transform([](const auto&) {});
  }

  Result<std::shared_ptr<Session>> OpenReplication() {
    if (spare_) return std::move(spare_);
    return OpenSession(settings_, context_.monitor, /*replicates=*/true);
  }

  // A commit of our own takes along all that came before it.
  Status Flush() {
    return Execute(
        "SELECT pg_logical_emit_message(true, 'lakeload', '') "
        "WHERE pg_current_wal_flush_lsn() < pg_current_wal_insert_lsn()");
  }

  // Nothing unless it can be read.
  Result<std::optional<SlotState>> FindSlot() {
    const std::vector<TextRow> found = TRY(
        Run("SELECT confirmed_flush_lsn, pg_current_wal_insert_lsn() FROM pg_replication_slots s WHERE plugin = "
            "'pgoutput' AND database = current_database() AND confirmed_flush_lsn IS NOT NULL AND wal_status <> 'lost' "
            "AND to_jsonb(s) ->> 'invalidation_reason' IS NULL AND slot_name = " +
            Session::Literal(slot_)));
    if (found.empty()) return std::nullopt;
    return SlotState{LsnOf(found[0][0]), LsnOf(found[0][1])};
  }

  // The server takes a moment to notice that a reader has gone, and may not while it is busy decoding.
  Status WhenSlotIsFree(Session& session, const std::string& sql) {
    constexpr int kMostAttempts = 500;
    for (int attempt = 1;; ++attempt) {
      const Result<std::vector<TextRow>> done = &session == control_.get() ? Run(sql) : session.Run(sql);
      if (done) return {};
      if (session.error_code() != kInUse || attempt == kMostAttempts) return Failure(done.error());
      if (owns_slot_) {
        std::ignore =
            Run("SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots WHERE slot_name = '" + slot_ + "'");
      }
      context_.env.clock.SleepMicros(20'000);
    }
  }

  Status DropSlot() {
    if (!owns_slot_) return {};
    stream_.reset();
    Status dropped = WhenSlotIsFree(
        *control_,
        "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = '" + slot_ + "'");
    return !dropped && control_->error_code() == kNoSuchObject ? Status() : dropped;
  }

  // Only a new slot gives a snapshot together with its position. The reader's own does for the first copy.
  Result<ExportedSnapshot> ExportSnapshot() {
    std::string command = Format("lakeload_copy_{:x} TEMPORARY LOGICAL pgoutput EXPORT_SNAPSHOT", RandomBits());
    if (!TRY(FindSlot())) {
      if (!owns_slot_)
        return NotReady(
            Format("has no slot {} with the plugin pgoutput that can be read. Create it, or leave "
                   "slot_name out",
                   Session::Quote(slot_)));
      TRY(DropSlot());
      command = Format("{} LOGICAL pgoutput {}", slot_,
                       control_->version() >= kFirstWithFailover ? "(SNAPSHOT 'export', FAILOVER)" : "EXPORT_SNAPSHOT");
    }
    std::shared_ptr<Session> session = TRY(OpenReplication());
    const TextRow made = TRY(session->Run("CREATE_REPLICATION_SLOT " + command)).at(0);
    const TextRow now = TRY(Run("SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint")).at(0);
    return ExportedSnapshot{std::move(session), made[2], LsnOf(made[1]), std::stoll(now[0])};
  }

  // The log has the rows that a policy would hide, so a copy must have them too, or fail.
  Result<std::shared_ptr<RemoteDatabase>> OpenInSnapshot(const LogTable& table, const std::string& snapshot,
                                                         std::string_view waiting) {
    std::shared_ptr<RemoteDatabase> session = TRY(OpenPostgresql(settings_, context_.session.zone, context_.monitor));
    TRY(session->Execute("SET TRANSACTION SNAPSHOT " + Session::Literal(snapshot)));
    for (const char* setting : {"TimeZone = UTC", "row_security = off", "bytea_output = hex", "statement_timeout = 0",
                                "idle_in_transaction_session_timeout = 0"})
      TRY(session->Execute(Format("SET LOCAL {}", setting)));
    TRY(session->Execute(Format("LOCK TABLE {} IN ACCESS SHARE MODE {}", table.remote.name, waiting)));
    return session;
  }

  Status StartStream(uint64_t from) {
    stream_.reset();
    std::shared_ptr<Session> session = TRY(OpenReplication());
    TRY(WhenSlotIsFree(
        *session, Format("START_REPLICATION SLOT {} LOGICAL {} (proto_version '1', publication_names {})",
                         Session::Quote(slot_), LsnText(from), Session::Literal(Session::Quote(publication_.name())))));
    // The server would silently start further on.
    if (TRY(OriginAt(from)).empty())
      return Fail(kLogHasGap, "Another reader has just moved the slot {}.", Session::Quote(slot_));
    stream_.emplace(std::move(session), from,
                    PgChangeStream::Server{std::bind_front(&PostgresqlLog::DescribeColumn, this),
                                           std::bind_front(&PostgresqlLog::Flush, this)});
    return {};
  }

  // A type that was dropped since has its text.
  Result<RemoteColumn> DescribeColumn(const PgRelation::Column& sent) {
    const std::string attribute = Format("VALUES (1, '', {}::oid, {})", sent.type, sent.modifier);
    if (const auto known = types_.find(attribute); known != types_.end()) return known->second;
    const std::scoped_lock lock(mutex_);
    const std::vector<RemoteColumn> found = TRY(PostgresqlColumns(*control_, attribute));
    return types_[attribute] = found.empty() ? RemoteColumn{.type = TypeKind::kString} : found[0];
  }

  const PlanContext& context_;
  DriverSettings settings_;
  // It holds the lock, and so is the last to close. A read may use it beside CurrentValue.
  std::shared_ptr<Session> control_;
  std::mutex mutex_;
  std::string slot_;
  bool owns_slot_;
  PgPublication publication_;
  // Since the last End.
  std::optional<bool> has_publication_;
  std::set<uint32_t> followed_;
  std::optional<ExportedSnapshot> snapshot_;
  // The server's system identifier.
  std::string origin_;
  bool may_count_as_standby_ = false;
  uint64_t advanced_ = 0;
  std::shared_ptr<Session> spare_;
  std::optional<PgChangeStream> stream_;
  std::map<std::string, RemoteColumn> types_;
};

}  // namespace

Result<std::unique_ptr<ChangeLog>> OpenPostgresqlLog(const PlanContext& context, const Connection& connection,
                                                     const LogOptions& options) {
  if (!options.slot.empty() && options.publication.empty())
    return Fail("INVALID_OPTIONS", "slot_name needs publication_name, as a publication must be older than its slot.");
  DriverSettings settings = PostgresqlSettings(connection);
  std::shared_ptr<Session> control = TRY(OpenSession(settings, context.monitor, /*replicates=*/false));
  auto log = std::make_unique<PostgresqlLog>(context, std::move(settings), std::move(control), options);
  TRY(log->CheckServer());
  return log;
}

}  // namespace lakeload
