#include "sources/files/stream/shared_events.h"

#include <utility>

#include "catalog/sqlite_file.h"
#include "cloud/queue.h"
#include "storage/path.h"
#include "types/calendar.h"

namespace lakeload {
namespace {

constexpr int64_t kFormatVersion = 1;
constexpr int64_t kRetentionMicros = kMicrosPerDay;
// A stream that is further behind lists its source, which is quicker than asking for each file.
constexpr int64_t kMostBehind = 100'000;
constexpr std::string_view kNotEnabled = "CF_MANAGED_FILE_EVENTS_NOT_ENABLED";

// Ids have no gaps, and only the oldest rows are deleted, so a reader can tell when it has missed some.
class EventLog {
 public:
  explicit EventLog(const std::string& warehouse) : path_(JoinPath(warehouse, "file-events.sqlite")) {}

  // Reading begins after the events that are there.
  Status Open() {
    database_ = TRY(SqliteFile::Open(path_));
    TRY(database_->Transact([&] { return SetUp(); }));
    position_ = TRY(NewestId());
    return {};
  }

  Status Append(const std::string& location_url, const Arrivals& arrivals, int64_t now) {
    if (arrivals.paths.empty() && !arrivals.is_incomplete) return {};
    const auto insert = [&](const std::string& path, const char* needs_listing) {
      return database_->Run("INSERT INTO events (path, needs_listing, received_micros) VALUES (?, ?, ?)",
                            {path, needs_listing, std::to_string(now)});
    };
    return database_->Transact([&]() -> Status {
      for (const std::string& path : arrivals.paths) TRY(insert(path, "0"));
      if (arrivals.is_incomplete) TRY(insert(location_url, "1"));
      TRY(database_->Run(
          "DELETE FROM events WHERE id < (SELECT id FROM events WHERE received_micros >= ? ORDER BY id LIMIT 1)",
          {std::to_string(now - kRetentionMicros)}));
      return {};
    });
  }

  Result<Arrivals> ReadOn(const std::string& location_url) {
    const int64_t newest = TRY(NewestId());
    const int64_t after = std::exchange(position_, newest);
    if (newest == after) return Arrivals();
    if (newest - after > kMostBehind) return Arrivals{.is_incomplete = true};
    const std::vector<Row> rows = TRY(database_->Run("SELECT path, needs_listing FROM events WHERE id > ? AND id <= ?",
                                                     {std::to_string(after), std::to_string(newest)}));
    Arrivals arrivals{.is_incomplete = std::ssize(rows) != newest - after};
    for (const Row& row : rows) {
      if (!IsWithin(row[0].text(), location_url)) continue;
      if (row[1].integer() == 0) {
        arrivals.paths.push_back(row[0].text());
      } else {
        arrivals.is_incomplete = true;
      }
    }
    return arrivals;
  }

  // The database's own errors speak of the catalog, and of its remedies.
  [[nodiscard]] Failure Explain(const Error& error) const {
    if (error.kind != ErrorKind::kCorruptFile) return Failure(error);
    return Fail("FILE_EVENTS_CORRUPT", "{} is damaged. Delete it: each stream lists its source when it starts.", path_);
  }

 private:
  Result<int64_t> Number(std::string_view sql) { return TRY(database_->Run(sql))[0][0].integer(); }
  Result<int64_t> NewestId() { return Number("SELECT coalesce(max(id), 0) FROM events"); }

  Status SetUp() {
    const int64_t version = TRY(Number("PRAGMA user_version"));
    if (version == kFormatVersion) return {};
    if (version != 0) {
      return Fail("UNSUPPORTED_FILE_EVENTS_VERSION",
                  "{} has format version {}, and this Lakeload reads version {}. Upgrade Lakeload.", path_, version,
                  kFormatVersion);
    }
    TRY(database_->Run(
        "CREATE TABLE events (id INTEGER PRIMARY KEY, path TEXT NOT NULL, needs_listing INTEGER NOT NULL, "
        "received_micros INTEGER NOT NULL) STRICT"));
    TRY(database_->Run(Format("PRAGMA user_version = {}", kFormatVersion)));
    return {};
  }

  std::string path_;
  std::unique_ptr<SqliteFile> database_;
  int64_t position_ = 0;
};

class SharedEvents final : public FileEvents {
 public:
  SharedEvents(std::unique_ptr<FileEvents> queue, EventLog log, std::string location_url, Clock& clock)
      : queue_(std::move(queue)), log_(std::move(log)), location_url_(std::move(location_url)), clock_(clock) {}

  Status Watch(const std::string& /*folder*/) override { return {}; }
  Status Wait(int64_t micros) override { return queue_->Wait(micros); }

  Result<Arrivals> Take() override {
    const Arrivals received = TRY(queue_->Take());
    TRY(log_.Append(location_url_, received, clock_.NowMicros()));
    TRY(queue_->Acknowledge([](const std::string&) { return false; }));
    return log_.ReadOn(location_url_);
  }

 private:
  std::unique_ptr<FileEvents> queue_;
  EventLog log_;
  std::string location_url_;
  Clock& clock_;
};

QueueSettings SettingsOf(const ExternalLocation& location) {
  QueueSettings settings{.aws_access_key = location.access.aws_access_key,
                         .aws_secret_key = location.access.aws_secret_key,
                         .aws_session_token = location.access.aws_session_token,
                         .azure_sas_token = location.access.azure_sas_token,
                         .gcp_key = location.access.gcp_key};
  switch (CloudUrl::Of(location.url).cloud) {
    case Cloud::kAws: settings.queue_url = location.queue; break;
    case Cloud::kAzure: settings.queue_name = location.queue; break;
    case Cloud::kGoogle: settings.subscription = location.queue; break;
  }
  return settings;
}

}  // namespace

Result<std::unique_ptr<FileEvents>> SharedFileEvents(const PlanContext& context, const std::string& root, bool drains) {
  const std::optional<ExternalLocation> found = TRY(context.resolver.LocationOf(root));
  if (!found || !IsUrl(root)) {
    return Fail(kNotEnabled,
                "useManagedFileEvents needs a source in a bucket's external location, and {} is in none. Create one "
                "with FILE EVENTS QUEUE, or leave the option out.",
                root);
  }
  const ExternalLocation& location = *found;
  if (location.queue.empty()) {
    return Fail(kNotEnabled,
                "useManagedFileEvents needs a queue, and the external location {} has none. Create it with FILE "
                "EVENTS QUEUE, or leave the option out.",
                location.name);
  }
  Clock& clock = context.env.clock;
  auto queue = TRY(QueueFileEvents(SettingsOf(location), location.url, drains, clock, context.monitor));
  EventLog log(context.resolver.catalog().warehouse());
  if (const Status opened = log.Open(); !opened) return log.Explain(opened.error());
  return std::make_unique<SharedEvents>(std::move(queue), std::move(log), location.url, clock);
}

}  // namespace lakeload
