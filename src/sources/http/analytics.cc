#include <algorithm>
#include <array>
#include <ranges>

#include "base/text.h"
#include "sources/http/bigquery.h"
#include "sources/http/cursor.h"
#include "types/calendar.h"
#include "types/merge.h"
#include "types/text/quantity_text.h"

namespace lakeload {
namespace {

constexpr std::string_view kInvalid = "INVALID_OPTIONS";
constexpr auto kDate = "_table_date";
constexpr auto kRowNumber = "_row_number";
constexpr auto kIsDeleted = "_is_deleted";
// Stands for the version of a day that is followed no longer.
constexpr auto kFinal = "final";
constexpr int64_t kFollowMicros = 72 * kMicrosPerHour;
// A day has ended everywhere by then.
constexpr int64_t kDayEndMicros = 36 * kMicrosPerHour;
constexpr int64_t kRowsInBatch = 1'000'000;

// The tables of Google's export, each with its key. Events have none.
constexpr auto kExports =
    std::to_array<std::pair<std::string_view, std::string_view>>({{"events", ""},
                                                                  {"events_fresh", ""},
                                                                  {"events_intraday", ""},
                                                                  {"users", "user_id"},
                                                                  {"pseudonymous_users", "pseudo_user_id"}});

// The key's own token_uri is not used, as only an administrator names a host.
Result<HttpSettings> Settings(const Connection& connection) {
  HttpSettings settings{connection.options};
  if (settings.Has("service_account_json")) {
    const JsonNode key = JsonNode::Parse(settings["service_account_json"]).value_or(JsonNode());
    if (TextOf(key, "private_key").empty() || TextOf(key, "client_email").empty())
      return Fail(kInvalid, "service_account_json must be the text of a service account's key file.");
    settings.options.insert({{"private_key", TextOf(key, "private_key")},
                             {"private_key_id", TextOf(key, "private_key_id")},
                             {"jwt_issuer", TextOf(key, "client_email")},
                             {"project", TextOf(key, "project_id")},
                             {"oauth_scope", "https://www.googleapis.com/auth/bigquery.readonly"}});
  } else if (!settings.Has("refresh_token") && !settings.Has("bearer_token")) {
    return Fail(kInvalid,
                "A ga4_raw_data connection needs service_account_json; or client_id, client_secret and refresh_token; "
                "or bearer_token.");
  }
  settings.options.insert({{"host", "https://bigquery.googleapis.com"},
                           {"base_path", "/bigquery/v2"},
                           {"token_endpoint", "https://oauth2.googleapis.com/token"},
                           {"oauth_credential_exchange_method", "body_only"}});
  return settings;
}

// `name` is a dataset's. It gets the connection's project if it has none.
Result<std::vector<std::string>> WithProject(const Connection& connection, std::vector<std::string> name) {
  if (name.size() == 1) name.insert(name.begin(), TRY(Settings(connection))["project"]);
  if (name.size() == 2 && !std::ranges::contains(name, "")) return name;
  return Fail(kInvalid,
              "Name a table as project.dataset.events. The project may be left out if the connection has one.");
}

struct Day {
  std::string table;
  /// As `2026-10-24`.
  std::string date;
  int64_t start_micros = 0;
};

// Those of the tables that are called `prefix_YYYYMMDD`, in order.
std::vector<Day> DaysOf(const std::vector<std::string>& tables, std::string_view prefix) {
  constexpr size_t kDigits = 8;
  std::vector<Day> days;
  for (const std::string& table : tables) {
    if (table.size() != prefix.size() + 1 + kDigits || !table.starts_with(Format("{}_", prefix))) continue;
    const std::string digits = table.substr(prefix.size() + 1);
    const std::string date = Format("{}-{}-{}", digits.substr(0, 4), digits.substr(4, 2), digits.substr(6));
    if (const std::optional<CursorValue> start = CursorValue::Parse(date))
      days.push_back({table, date, start->micros()});
  }
  std::ranges::sort(days, {}, &Day::date);
  return days;
}

struct Choices {
  /// The project, the dataset, and the tables' name without its date.
  std::vector<std::string> name;
  int64_t start_micros = INT64_MIN;
  int64_t follow_micros = 0;
  bool numbers_rows = false;
};

class DailyTables final : public ApiTable {
 public:
  DailyTables(std::unique_ptr<ApiClient> client, Choices choices)
      : choices_(std::move(choices)), dataset_(std::move(client), choices_.name[0], choices_.name[1]) {}

  [[nodiscard]] std::string name() const override { return Join(choices_.name, "."); }

  Result<RecordLayout> Describe(const PlanContext& /*context*/, bool streams) override {
    const std::vector<Day> days = TRY(ListDays());
    if (days.empty()) return NoTableFailure();
    for (const Day& day : days | std::views::drop(streams ? days.size() - 1 : 0))
      described_.emplace_back(day, TRY(DescribeDay(day)));
    return Layout();
  }

  Status ReadAll(RecordLayout& /*layout*/, Records& records, bool /*is_sample*/) override {
    for (const auto& [day, table] : described_) TRY(ReadDay(day, table, 0, records));
    return {};
  }

  Status ReadChanges(const PlanContext& context, ApiPoll& poll, Records& records) override {
    const std::vector<Day> days = TRY(ListDays());
    columns_ = poll.layout.inferred;
    if (days.empty() && columns_.empty()) return NoTableFailure();
    // So that each batch has the columns that the query was written for.
    if (columns_.empty()) TRY(DescribeDay(days.back()));
    const int64_t now = context.env.clock.NowMicros();
    int64_t waiting = 0;
    for (const Day& day : days) {
      const auto known = poll.position.days.find(day.date);
      if (known != poll.position.days.end() && known->second == kFinal) continue;
      poll.has_more = poll.may_stop && records.size() >= kRowsInBatch;
      if (poll.has_more) break;
      const bool is_final =
          choices_.follow_micros == 0 || now >= day.start_micros + kDayEndMicros + choices_.follow_micros;
      if (is_final || poll.merges) {
        TRY(FollowDay(day, is_final, poll.position.days[day.date], records));
      } else {
        ++waiting;
      }
    }
    if (waiting > 0) {
      context.monitor.Notice(
          Format("Days of {} that are left for later, as Google may still rewrite them: {}. With "
                 "AUTO CDC or an ingestion pipeline, none waits.",
                 name(), waiting));
    }
    poll.layout = Layout();
    poll.layout.inferred = columns_;
    return {};
  }

 private:
  [[nodiscard]] Failure NoTableFailure() const {
    return Fail(kTableNotFound, "BigQuery has no table {}_YYYYMMDD{}. Name the tables without their date.", name(),
                choices_.start_micros == INT64_MIN ? "" : " from startValue on");
  }

  Result<std::vector<Day>> ListDays() {
    std::vector<Day> days = DaysOf(TRY(dataset_.ListTables()), choices_.name[2]);
    std::erase_if(days, [&](const Day& day) { return day.start_micros < choices_.start_micros; });
    return days;
  }

  // Google adds columns and fields over time.
  Result<BigQueryTable> DescribeDay(const Day& day) {
    BigQueryTable table = TRY(dataset_.Describe(day.table));
    const std::optional<DataType> merged = MergeTypes(DataType::Struct(columns_), DataType::Struct(table.columns));
    if (!merged) {
      return Fail("CANNOT_MERGE_SCHEMAS", "A column of {} is nested otherwise than on other days. Set startValue.",
                  Quoted(day.table));
    }
    columns_ = merged->children();
    return table;
  }

  [[nodiscard]] RecordLayout Layout() const {
    RecordLayout layout{columns_};
    layout.columns.push_back({kDate, TypeKind::kDate});
    if (choices_.numbers_rows) {
      layout.columns.push_back({kRowNumber, TypeKind::kLong});
      layout.columns.push_back({kIsDeleted, TypeKind::kBoolean});
    }
    return layout;
  }

  // Gives the number of rows. Numbered rows take the place of the day's `former_rows`, so any beyond are deleted.
  Result<int64_t> ReadDay(const Day& day, const BigQueryTable& table, int64_t former_rows, Records& records) {
    int64_t rows = 0;
    const auto add = [&](std::string members, int64_t number, bool is_deleted) {
      AddMember(members, kDate, JsonString(day.date));
      if (choices_.numbers_rows) members += Format(R"(,"{}":{},"{}":{})", kRowNumber, number, kIsDeleted, is_deleted);
      return records.Add(members + "}");
    };
    TRY(dataset_.Read(table, [&](std::string members) { return add(std::move(members), ++rows, false); }));
    for (int64_t number = rows + 1; choices_.numbers_rows && number <= former_rows; ++number)
      TRY(add("{", number, true));
    return rows;
  }

  // `state` is the count of rows that were loaded and, after a space, their version. It is empty for a new day.
  Status FollowDay(const Day& day, bool is_final, std::string& state, Records& records) {
    const BigQueryTable table = TRY(DescribeDay(day));
    const size_t space = state.find(' ');
    if (table.is_streamed_into || space == std::string::npos || state.substr(space + 1) != table.version) {
      const int64_t rows = TRY(ReadDay(day, table, ParseCount(state.substr(0, space)).value_or(0), records));
      state = Format("{} {}", rows, table.is_streamed_into ? "" : table.version);
    }
    if (is_final) state = kFinal;
    return {};
  }

  Choices choices_;
  BigQueryDataset dataset_;
  Schema columns_;
  std::vector<std::pair<Day, BigQueryTable>> described_;
};

Result<ApiTablePtr> Open(const Connection& connection, const ApiOptions& options, std::unique_ptr<ApiClient> client) {
  TRY(options.AllowOnly("table startValue lookBack numberRows"));
  const std::string table = options.Text("table").value_or("");
  std::vector<std::string> parts;
  for (const std::string_view part : Split(table, '.')) parts.emplace_back(part);
  // A project's name may have dots, as in `example.com:shop`.
  for (; parts.size() > 3; parts.erase(parts.begin())) parts[1].insert(0, parts[0] + ".");
  Choices choices;
  choices.name = TRY(WithProject(connection, {parts.begin(), parts.end() - (parts.empty() ? 0 : 1)}));
  choices.name.push_back(parts.back());
  if (const std::optional<std::string> text = options.Text("startValue")) {
    const std::optional<CursorValue> start = CursorValue::Parse(*text);
    if (!start || start->kind != CursorValue::Kind::kDate)
      return Fail(kInvalid, "startValue is a date such as '2026-10-24'.");
    choices.start_micros = start->micros();
  }
  choices.follow_micros = TRY(options.Duration("lookBack", kFollowMicros));
  choices.numbers_rows = TRY(options.Flag("numberRows"));
  return std::make_unique<DailyTables>(std::move(client), std::move(choices));
}

Result<std::vector<SourceTable>> FindTables(const PlanContext& context, const Connection& connection,
                                            const TableSelection& selection, const ApiOptions& options) {
  const std::vector<std::string> dataset =
      TRY(WithProject(connection, {selection.name.begin(), selection.name.end() - (selection.is_schema ? 0 : 1)}));
  std::vector<std::string> names = {selection.name.back()};
  if (selection.is_schema) {
    const std::vector<std::string> all =
        TRY(BigQueryDataset(TRY(OpenApiClient(context, connection, options)), dataset[0], dataset[1]).ListTables());
    names.clear();
    for (const auto& [name, key] : kExports) {
      if (!DaysOf(all, name).empty()) names.emplace_back(name);
    }
  }
  std::vector<SourceTable> tables;
  for (const std::string& name : names) {
    SourceTable& table = tables.emplace_back(std::vector{dataset[0], dataset[1], name});
    ApiOptions own = options;
    TRY(own.Add("table", Join(table.name, ".")));
    for (const auto& [known, key] : kExports) {
      if (known == name && !key.empty()) table.keys = {std::string(key)};
    }
    table.sequence = Format("named_struct('cursor', {}, 'read_at', current_timestamp())", kDate);
    if (table.keys.empty() && !selection.options.contains("primarykeys") && !Appends(selection)) {
      own.Remove("numberRows");
      TRY(own.Add("numberRows", "true"));
      table.keys = {kDate, kRowNumber};
      table.sequence = "current_timestamp()";
      table.is_deleted = kIsDeleted;
    }
    TRY(OpenApiTable(context, connection, own));
    table.relation = "STREAM " + own.ToCall(connection.name);
  }
  return tables;
}

}  // namespace

const ApiType& AnalyticsType() {
  static const ApiType kType{"ga4_raw_data", Settings, Open, FindTables};
  return kType;
}

}  // namespace lakeload
