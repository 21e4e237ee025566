#include <algorithm>

#include "base/text.h"
#include "sources/database/mysql.h"
#include "sources/log/change_log.h"
#include "sources/log/mysql/copy.h"
#include "sources/log/mysql/dispatcher.h"
#include "sources/log/mysql/event_stream.h"
#include "sources/log/mysql/readiness.h"

namespace lakeload {
namespace binlog {
namespace {

using SessionPtr = std::shared_ptr<MysqlSession>;

// Among other causes, for a file that is gone or an offset that it lacks.
constexpr unsigned kCannotReadLog = 1236;
constexpr std::string_view kDamagedLog = "DATABASE_LOG_DAMAGED";
constexpr std::string_view kDamagedLogText = "The server's binary log cannot be read";

class MysqlLog final : public ChangeLog {
 public:
  MysqlLog(const PlanContext& context, Connection connection, LogOptions options, SessionPtr session, Settings settings)
      : context_(context),
        connection_(std::move(connection)),
        session_(std::move(session)),
        server_id_(settings["server_uuid"]),
        lock_(LockName(options.reader)),
        next_lock_(LockName(std::move(options.reader) + "_next")),
        traits_{settings["lower_case_table_names"] != "0", settings["innodb_native_foreign_keys"] == "OFF",
                [this](const TableName& table) { return CascadesInto(*session_, table); }},
        charsets_([this](const std::string& sql) { return session_->Run(sql); }) {}

  // Whoever waits holds the second lock, which shows that, and which keeps the last holder from coming first again.
  Status Lock() override {
    for (const std::string& lock : {next_lock_, lock_}) {
      while (TRY(session_->Value(Format("GET_LOCK({}, 1)", lock))) != "1") continue;
    }
    return session_->Execute(Format("DO RELEASE_LOCK({})", next_lock_));
  }

  Result<bool> IsAwaited() override { return TRY(session_->Value(Format("IS_FREE_LOCK({})", next_lock_))) == "0"; }

  // A transaction is in the log before anyone sees it, so this is always exact.
  Result<uint64_t> End(bool /*is_exact*/) override {
    const uint64_t before = status_.position;
    status_ = TRY(LogStatus::Read(*session_));
    if (status_.position != before) origins_.clear();
    return status_.position;
  }

  Result<LogTable> Describe(std::span<const std::string> name) override {
    LogTable table{TRY(FindMysqlTable(*session_, name))};
    TRY(CheckTable(*session_, status_, table.name));
    table.remote = TRY(DescribeMysqlTable(*session_, table.name, &table.shape.columns));
    if (!table.remote.unique_keys.empty()) table.keys = table.remote.unique_keys[0];
    table.logged_columns = FieldNames(table.remote.ToSchema());
    return table;
  }

  Result<std::string> OriginAt(uint64_t position) override {
    if (const auto known = origins_.find(position); known != origins_.end()) return known->second;
    const SessionPtr dump = TRY(Connect());
    Result<std::string> origin = Catching(kDamagedLog, kDamagedLogText, [&] -> Result<std::string> {
      EventStream events = TRY(OpenEvents(*dump, position));
      while (const std::optional<Event> event = TRY(events.Next())) {
        if (event->type == EventType::kFormat) return OriginOf(*event);
      }
      return Stopped();
    });
    if (!origin && dump->was_denied()) return LacksPrivileges(*session_);
    if (!origin && dump->error_number() == kCannotReadLog) return "";
    return origins_[position] = TRY(origin);
  }

  Result<TableCopy> OpenCopy(const LogTable& table, size_t sessions) override {
    const auto end = [this] -> Result<uint64_t> { return TRY(LogStatus::Read(*session_)).position; };
    return binlog::OpenCopy(context_, {[this] { return Connect(); }, end}, table, sessions);
  }

  // The server counts a transaction into the log's end a little before it sends it, while it waits for the disk.
  Result<uint64_t> Read(const LogRead& read) override {
    constexpr int64_t kLongestPauseMicros = 4'000'000;
    Dispatcher dispatcher(read.tables, traits_, charsets_);
    uint64_t position = read.from;
    for (int64_t pause = 1000; position < read.until; pause *= 2) {
      if (TRY(Catching(kDamagedLog, kDamagedLogText, [&] { return ReadOn(read, dispatcher, position); }))) break;
      if (pause > kLongestPauseMicros) return Stopped();
      context_.env.clock.SleepMicros(pause);
    }
    return position;
  }

 private:
  // A lock's name has at most 64 characters.
  static std::string LockName(const std::string& name) { return Format("SHA2({}, 256)", MysqlSession::Literal(name)); }

  // A name or a proxy may lead elsewhere by now.
  Result<SessionPtr> Connect() {
    SessionPtr session = TRY(MysqlSession::Open(connection_, context_.monitor));
    if (TRY(session->Value("@@server_uuid")) == server_id_) return session;
    return Fail(kDatabaseUnreachable, "{} now leads to another server. It must always lead to the same.",
                session->shown());
  }

  [[nodiscard]] Failure Stopped() const {
    return Fail(kDatabaseUnreachable, "{}: the server has stopped sending its binary log.", session_->shown());
  }

  // The event has the time when its file was begun.
  [[nodiscard]] std::string OriginOf(const Event& format) const { return Format("{} {}", server_id_, format.seconds); }

  // A request has 32 bits for the offset. Only a huge transaction makes a file that long, and it is then read again.
  Result<EventStream> OpenEvents(MysqlSession& dump, uint64_t position) const {
    if (OffsetOf(position) > UINT32_MAX) position += kFirstOffset - OffsetOf(position);
    const std::string_view stem = std::string_view(status_.file).substr(0, status_.file.rfind('.'));
    TRY(dump.OpenBinlog(Format("{}.{:06}", stem, FileOf(position)), OffsetOf(position)));
    return EventStream([&dump] { return dump.ReadEvent(); }, position);
  }

  // Returns false if the server has no more to send for now.
  Result<bool> ReadOn(const LogRead& read, Dispatcher& dispatcher, uint64_t& position) {
    const SessionPtr dump = TRY(Connect());
    EventStream events = TRY(OpenEvents(*dump, position));
    std::string origin;
    while (position < read.until) {
      const uint64_t start = events.position();
      const Result<std::optional<Event>> next = events.Next();
      if (!next && dump->error_number() == kCannotReadLog)
        return Fail(kLogHasGap, "{} Start the tables over, with FULL.", next.error().message);
      const std::optional<Event> event = TRY(next);
      if (!event) return false;
      if (event->type == EventType::kFormat) TRY(CheckOrigin(origin = OriginOf(*event), FileOf(start)));
      if (start < position) continue;
      if (event->StartsTransaction() && start > read.from && read.is_enough && read.is_enough()) break;
      TRY(dispatcher.Take(*event, start));
      position = events.position();
    }
    origins_[position] = origin;
    return true;
  }

  // The log may have been reset since its origin was told.
  Status CheckOrigin(const std::string& origin, uint64_t file) const {
    const auto known = origins_.lower_bound(file << kOffsetBits);
    if (known == origins_.end() || FileOf(known->first) != file || known->second == origin) return {};
    return Fail(kLogHasGap, "{}: the server has reset its binary log. Start the tables over, with FULL.",
                session_->shown());
  }

  const PlanContext& context_;
  Connection connection_;
  SessionPtr session_;
  std::string server_id_;
  // In SQL.
  std::string lock_;
  std::string next_lock_;
  ServerTraits traits_;
  Charsets charsets_;
  LogStatus status_;
  // By position. To ask takes a session, so they are kept while the log stands still.
  std::map<uint64_t, std::string> origins_;
};

}  // namespace
}  // namespace binlog

Result<std::unique_ptr<ChangeLog>> OpenMysqlLog(const PlanContext& context, const Connection& connection,
                                                LogOptions options) {
  if (!options.slot.empty() || !options.publication.empty())
    return Fail("INVALID_OPTIONS", "Only PostgreSQL has slots and publications.");
  std::shared_ptr<MysqlSession> session = TRY(MysqlSession::Open(connection, context.monitor));
  binlog::Settings settings = TRY(binlog::CheckSettings(*session));
  auto log = std::make_unique<binlog::MysqlLog>(context, connection, std::move(options), std::move(session),
                                                std::move(settings));
  // This shows whether the user has both privileges.
  TRY(log->OriginAt(TRY(log->End(false))));
  return log;
}

}  // namespace lakeload
