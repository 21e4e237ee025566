#include <algorithm>

#include "base/text.h"
#include "lakeload/quoting.h"
#include "sources/http/cursor.h"
#include "sources/http/salesforce_org.h"
#include "types/calendar.h"

namespace lakeload {
namespace {

constexpr std::string_view kInvalid = "INVALID_OPTIONS";
constexpr auto kIsDeleted = "IsDeleted";
constexpr auto kFormulas = "includeFormulaFields";
constexpr int64_t kLeastBulkRecords = 10'000;
constexpr int64_t kDeleteLogMicros = 15 * kMicrosPerDay;
constexpr int64_t kLookBackMicros = 10 * kMicrosPerMinute;

Result<HttpSettings> Settings(const Connection& connection) {
  HttpSettings settings{connection.options};
  settings.options["host"] = settings["instance_url"];
  const std::string origin = TRY(settings.BaseUrl()).origin;
  const std::string version = settings.Has("api_version") ? settings["api_version"] : "62.0";
  if (version.find_first_not_of("0123456789.") != std::string::npos)
    return Fail(kInvalid, "api_version is a number such as '62.0'.");
  settings.options["base_path"] = Format("/services/data/v{}{}", version, version.contains('.') ? "" : ".0");
  if (settings.Has("user") != settings.Has("private_key") ||
      settings.Has("client_id") == settings.Has("bearer_token")) {
    return Fail(kInvalid,
                "A salesforce connection needs client_id with client_secret, with refresh_token, or with user and "
                "private_key; or else bearer_token.");
  }
  settings.options.emplace("token_endpoint", origin + "/services/oauth2/token");
  settings.options["oauth_credential_exchange_method"] = "body_only";
  settings.options["jwt_issuer"] = settings["client_id"];
  settings.options["jwt_subject"] = settings["user"];
  settings.options["jwt_audience"] =
      Format("https://{}.salesforce.com", EqualsIgnoreCase(settings["is_sandbox"], "true") ? "test" : "login");
  settings.options.erase("user");
  return settings;
}

std::string Spelled(int64_t micros) { return CursorValue::Time(micros).ToText(); }

struct Choices {
  std::string object;
  std::optional<bool> includes_formulas;
  std::optional<bool> uses_bulk;
  bool includes_deleted = false;
  bool ignores_missed_deletes = false;
  int64_t look_back_micros = 0;
};

class SalesforceTable final : public ApiTable {
 public:
  SalesforceTable(SalesforceOrg org, Choices choices) : org_(std::move(org)), choices_(std::move(choices)) {}

  [[nodiscard]] std::string name() const override { return ToLower(choices_.object); }

  Result<RecordLayout> Describe(const PlanContext& /*context*/, bool streams) override {
    object_ = TRY(org_.Describe(choices_.object));
    if (streams && (object_.cursor.empty() || !FindField(object_.fields, "Id"))) {
      return Fail(kInvalidCursor,
                  "{} has no Id, or no time that moves with each change. Read it whole, in a materialized view.",
                  object_.name);
    }
    columns_ = object_.fields;
    if (!choices_.includes_formulas.value_or(!streams))
      std::erase_if(columns_, [&](const Field& field) { return std::ranges::contains(object_.formulas, field.name); });
    query_ = {object_.name, FieldNames(columns_)};
    if (streams && !FindField(columns_, kIsDeleted)) columns_.push_back({kIsDeleted, TypeKind::kBoolean});
    return RecordLayout{columns_};
  }

  Status ReadAll(RecordLayout& /*layout*/, Records& records, bool /*is_sample*/) override {
    return ReadSnapshot([&](const JsonNode& record) { return records.Add(ToJson(record)); });
  }

  Status ReadChanges(const PlanContext& context, ApiPoll& poll, Records& records) override {
    poll.layout = TRY(Describe(context, /*streams=*/true));
    if (!poll.position.cursor.empty()) {
      const std::optional<CursorValue> last = CursorValue::Parse(poll.position.cursor);
      return last ? ReadAfter(last->micros(), context.monitor, poll, records) : DamagedPositionFailure();
    }
    NoticeLimits(context.monitor);
    const int64_t end = EndOf(poll, org_.now_micros());
    poll.position.cursor = Spelled(end);
    if (!poll.merges) query_.condition = Format("{} < {}", object_.cursor, Spelled(end));
    RepeatFilter repeats(records);
    TRY(ReadSnapshot([&](const JsonNode& record) { return Add(record, repeats); }));
    return repeats.Finish(poll, StartAfter(poll, end));
  }

 private:
  // Where no row may come twice, a record waits until no open transaction is expected to bring an earlier one.
  [[nodiscard]] int64_t EndOf(const ApiPoll& poll, int64_t now) const {
    return FloorDiv(now - (poll.merges ? 0 : choices_.look_back_micros), kMicrosPerSecond) * kMicrosPerSecond;
  }

  [[nodiscard]] int64_t StartAfter(const ApiPoll& poll, int64_t last) const {
    return last - (poll.merges ? choices_.look_back_micros : 0);
  }

  void NoticeLimits(const Monitor& monitor) const {
    if (!choices_.includes_formulas && !object_.formulas.empty()) {
      monitor.Notice(
          Format("The formula fields of {} are left out, as they change without their record: {}. "
                 "includeFormulaFields adds them.",
                 object_.name, Join(object_.formulas, ", ")));
    }
    if (object_.is_deletable && !object_.has_delete_log) {
      monitor.Notice(
          Format("Salesforce has no log of the deletes of {}, so a stream sees only those that are in the "
                 "recycle bin. AUTO CDC FROM SNAPSHOT sees all.",
                 object_.name));
    }
  }

  // Salesforce has no empty text: Bulk API writes NULL so.
  [[nodiscard]] std::string ToJson(const JsonNode& record) const {
    std::string json = "{";
    size_t next = 0;
    for (const Field& column : columns_) {
      // Fields tend to come in the order in which they were asked for.
      if (next < record.children.size() && record.children[next].key != column.name) ++next;
      const bool is_next = next < record.children.size() && record.children[next].key == column.name;
      const JsonNode& value = is_next ? record.children[next] : Member(record, column.name);
      const std::string text = value.kind == JsonNode::Kind::kNull ? "" : value.ToText(/*as_doubles=*/false);
      if (!text.empty() || column.name == kIsDeleted)
        AddMember(json, column.name, JsonString(text.empty() ? "false" : text));
    }
    return json + "}";
  }

  Status Add(const JsonNode& record, RepeatFilter& repeats) const {
    const std::string json = ToJson(record);
    const std::optional<CursorValue> cursor = CursorValue::Parse(TextOf(record, object_.cursor));
    return repeats.Add(json, json, TextOf(record, "Id"), cursor ? cursor->millionths : kNoCursor);
  }

  Status ReadSnapshot(const SalesforceOrg::RecordHandler& handler) {
    SalesforceQuery query = query_;
    if (!choices_.includes_deleted && FindField(object_.fields, kIsDeleted))
      query.condition += Format("{}{} = false", query.condition.empty() ? "" : " AND ", kIsDeleted);
    const bool uses_bulk = object_.suits_bulk &&
                           (choices_.uses_bulk ? *choices_.uses_bulk : TRY(org_.HasMoreThan(query, kLeastBulkRecords)));
    if (uses_bulk && TRY(org_.QueryInBulk(query, handler))) return {};
    return org_.Query(query, handler);
  }

  // The recycle bin lacks what was deleted for good, or has been emptied since.
  Result<DeleteLog> DeletesAfter(int64_t last, int64_t start, const Monitor& monitor) {
    DeleteLog log;
    const int64_t now = org_.now_micros();
    bool has_gap = true;
    // A purge that cuts only into the look-back is no gap.
    for (const int64_t from : {start, last}) {
      log = {};
      if (object_.has_delete_log)
        TRY(org_.ReadDeleteLog(object_.name, std::max(from, now - kDeleteLogMicros), now, log));
      has_gap = last < std::max(log.earliest_micros, now - kDeleteLogMicros);
      if (!has_gap) break;
    }
    if (!has_gap || (!object_.is_deletable && !FindField(object_.fields, kIsDeleted))) return log;
    const std::string gap =
        Format("Salesforce no longer knows all records of {} that were deleted since {}.", object_.name, Spelled(last));
    if (!choices_.ignores_missed_deletes) {
      return Fail("SOURCE_DELETES_MISSED",
                  "{} Start the table over with REFRESH ... FULL, or set ignoreMissedDeletes to keep such rows.", gap);
    }
    monitor.Notice(gap + " Their rows stay.");
    log.latest_micros = INT64_MAX;
    return log;
  }

  Status ReadAfter(int64_t last, const Monitor& monitor, ApiPoll& poll, Records& records) {
    const int64_t start = StartAfter(poll, last);
    const int64_t now = org_.now_micros();
    const DeleteLog log = TRY(DeletesAfter(last, start, monitor));
    const int64_t end = std::max(last, std::min(EndOf(poll, now), log.latest_micros));
    RepeatFilter repeats(records);
    TRY(log.entries->EachItem<DeleteLog::Entry>([&](const DeleteLog::Entry& entry) -> Status {
      if (entry.micros < start || (!poll.merges && entry.micros >= end)) return {};
      const std::string json = Format(R"({{"Id":{},"{}":true,"{}":"{}"}})", JsonString(entry.id.data()), kIsDeleted,
                                      object_.cursor, Spelled(entry.micros));
      return repeats.Add(json, json, entry.id.data(), entry.micros);
    }));
    query_.condition = Format("{} >= {}", object_.cursor, Spelled(start));
    if (!poll.merges) query_.condition += Format(" AND {} < {}", object_.cursor, Spelled(end));
    TRY(org_.Query(query_, [&](const JsonNode& record) { return Add(record, repeats); }));
    // The log was read first, so what the query says of a record is the later news.
    TRY(repeats.KeepLatestOfEachKey(RepeatFilter::Latest::kByArrival));
    TRY(repeats.Finish(poll, StartAfter(poll, end)));
    // Each move is a commit, so without rows it waits until it saves work.
    if (records.size() > 0 || end - last >= kLookBackMicros) poll.position.cursor = Spelled(end);
    return {};
  }

  SalesforceOrg org_;
  Choices choices_;
  SalesforceObject object_;
  Schema columns_;
  SalesforceQuery query_;
};

Result<SalesforceOrg> OrgOf(const ApiOptions& options, std::unique_ptr<ApiClient> client) {
  constexpr int64_t kMostUsagePercent = 95;
  return SalesforceOrg(std::move(client), TRY(options.Count("maxApiUsage", kMostUsagePercent)));
}

Result<ApiTablePtr> Open(const Connection& /*connection*/, const ApiOptions& options,
                         std::unique_ptr<ApiClient> client) {
  TRY(options.AllowOnly(
      "object includeFormulaFields includeDeleted bulk lookBack ignoreMissedDeletes maxApiUsage primaryKeys"));
  Choices choices{options.Text("object").value_or("")};
  if (!IsSalesforceName(choices.object))
    return Fail(kInvalid, "Give object, a name such as 'Account' or 'Invoice__c'.");
  if (options.Text(kFormulas)) choices.includes_formulas = TRY(options.Flag(kFormulas));
  if (options.Text("bulk")) choices.uses_bulk = TRY(options.Flag("bulk"));
  choices.includes_deleted = TRY(options.Flag("includeDeleted"));
  choices.ignores_missed_deletes = TRY(options.Flag("ignoreMissedDeletes"));
  choices.look_back_micros = TRY(options.Duration("lookBack", kLookBackMicros));
  if (choices.look_back_micros > kDeleteLogMicros / 2) return Fail(kInvalid, "lookBack is at most 7 days here.");
  return std::make_unique<SalesforceTable>(TRY(OrgOf(options, std::move(client))), std::move(choices));
}

// A cursor counts whole seconds, and two versions may share one. So a version that is read within ten minutes of its
// change is put back by up to 60 ms, the more the sooner it was read, and the later read wins.
std::string SequenceBy(const std::string& cursor) {
  return Format(
      "timestampadd(MICROSECOND, least(0, greatest(-999999, (unix_millis(current_timestamp()) - unix_millis({0}) - "
      "600000) div 10)), {0})",
      InBackticks(cursor));
}

Result<SourceTable> TableOf(const PlanContext& context, const Connection& connection, SalesforceOrg& org,
                            const std::string& name, ApiOptions options, bool appends) {
  TRY(options.Add("object", name));
  TRY(OpenApiTable(context, connection, options));
  const SalesforceObject object = TRY(org.Describe(name));
  SourceTable table{{object.name}};
  if (FindField(object.fields, "Id")) table.keys = {"Id"};
  // Only a comparison of all rows finds these changes.
  const bool hides_changes =
      (TRY(options.Flag(kFormulas)) && !object.formulas.empty()) || (object.is_deletable && !object.has_delete_log);
  const bool streams = !table.keys.empty() && !object.cursor.empty() && (appends || !hides_changes);
  // So that the columns do not depend on how the object is read.
  if (!streams && !options.Text(kFormulas)) TRY(options.Add(kFormulas, "false"));
  table.relation = (streams ? "STREAM " : "") + options.ToCall(connection.name);
  if (!streams) return table;
  table.sequence = SequenceBy(object.cursor);
  table.is_deleted = kIsDeleted;
  return table;
}

Result<std::vector<SourceTable>> FindTables(const PlanContext& context, const Connection& connection,
                                            const TableSelection& selection, const ApiOptions& given) {
  ApiOptions options = given;
  if (const std::optional<std::string> formulas = options.Text("salesforceIncludeFormulaFields")) {
    options.Remove("salesforceIncludeFormulaFields");
    TRY(options.Add(kFormulas, *formulas));
  }
  if (selection.is_schema && !EqualsIgnoreCase(selection.name.back(), "objects"))
    return Fail("SCHEMA_NOT_FOUND", "Salesforce has the one schema `objects`. For one of them, write TABLE.");
  SalesforceOrg org = TRY(OrgOf(options, TRY(OpenApiClient(context, connection, options))));
  const std::vector<std::string> names =
      selection.is_schema ? TRY(org.ListObjects()) : std::vector{selection.name.back()};
  std::vector<SourceTable> tables;
  tables.reserve(names.size());
  for (const std::string& name : names)
    tables.push_back(TRY(TableOf(context, connection, org, name, options, Appends(selection))));
  return tables;
}

}  // namespace

const ApiType& SalesforceType() {
  static const ApiType kType{"salesforce", Settings, Open, FindTables, /*timeout_minutes=*/10};
  return kType;
}

}  // namespace lakeload
