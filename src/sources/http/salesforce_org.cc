#include "sources/http/salesforce_org.h"

#include <algorithm>
#include <ranges>

#include "base/text.h"
#include "sources/http/cursor.h"
#include "types/calendar.h"
#include "types/text/quantity_text.h"

namespace lakeload {
namespace {

constexpr ErrorClass kOverLimit{"API_REQUEST_FAILED.REQUEST_LIMIT", ErrorKind::kUnavailable};

// Salesforce takes 16,384 bytes of URL and headers. These leave room for the Ids, and for the token.
constexpr size_t kMostFieldBytes = 8000;
constexpr size_t kIdsInQuery = 200;

// Salesforce answers a query of these only if it names a parent.
constexpr std::string_view kNeedFilters =
    "Announcement CollaborationGroupRecord ContentDocumentLink ContentFolderItem ContentFolderMember IdeaComment Vote";

// Numbers may have more digits than their field declares, and come as xsd:double.
DataType TypeOf(const std::string& type) {
  if (type == "boolean") return TypeKind::kBoolean;
  if (type == "int" || type == "long") return TypeKind::kLong;
  if (type == "double" || type == "currency" || type == "percent") return TypeKind::kDouble;
  if (type == "date") return TypeKind::kDate;
  return type == "datetime" ? TypeKind::kTimestamp : TypeKind::kString;
}

std::optional<int64_t> TimeOf(const JsonNode& object, std::string_view name) {
  return CursorValue::Parse(TextOf(object, name)).transform([](const CursorValue& time) { return time.micros(); });
}

// Lists that each fit a URL.
std::vector<std::vector<std::string>> SplitFields(const std::vector<std::string>& fields) {
  std::vector<std::vector<std::string>> lists(1);
  size_t bytes = 0;
  for (const std::string& field : fields) {
    if (bytes > kMostFieldBytes) {
      lists.emplace_back();
      bytes = 0;
    }
    lists.back().push_back(field);
    bytes += field.size() + std::string_view("%2C").size();
  }
  for (std::vector<std::string>& list : lists) {
    if (lists.size() > 1 && !std::ranges::contains(list, "Id")) list.emplace_back("Id");
  }
  return lists;
}

}  // namespace

bool IsSalesforceName(std::string_view name) { return !name.empty() && PercentEncode(name, "_") == name; }

std::string SalesforceErrorOf(const HttpReply& reply) {
  const JsonNode errors = reply.IsSuccess() ? JsonNode() : ParseReply(*reply.body).value_or(JsonNode());
  return errors.children.empty() ? "" : TextOf(errors.children[0], "errorCode");
}

std::string SalesforceQuery::ToSoql() const {
  return Format("SELECT {} FROM {}{}{}", Join(fields, ","), object, condition.empty() ? "" : " WHERE ", condition);
}

Result<HttpReply> SalesforceOrg::Send(const HttpRequest& request) {
  if (over_limit_) return Failure(*over_limit_);
  HttpReply reply = TRY(client_->Send(request));
  now_micros_ = reply.TimeIn("date").value_or(client_->transport().clock().NowMicros());
  if (SalesforceErrorOf(reply) == "REQUEST_LIMIT_EXCEEDED") {
    return client_->FailFor(reply, kOverLimit,
                            "The organisation is over its limit on requests. Refresh later, and less often.");
  }
  // Such as `api-usage=25/15000`. Past the limit, all of the organisation's integrations stop.
  const std::string usage = reply.Header("sforce-limit-info");
  const std::string_view label = "api-usage=";
  if (!usage.starts_with(label)) return reply;
  const std::vector<std::string_view> counts =
      Split(std::string_view(usage).substr(0, usage.find_first_of(",;")).substr(label.size()), '/');
  const Int128 used = ParseCount(counts.front()).value_or(0);
  const Int128 allowed = ParseCount(counts.back()).value_or(0);
  if (allowed > 0 && most_usage_percent_ < 100 && used * 100 >= allowed * most_usage_percent_) {
    over_limit_ = Fail(kOverLimit,
                       "The organisation has used {} of its {} requests for 24 hours, and the rest is left to others. "
                       "Refresh later, or raise maxApiUsage from {} percent.",
                       counts.front(), counts.back(), most_usage_percent_)
                      .error();
  }
  return reply;
}

Result<JsonNode> SalesforceOrg::JsonOf(const HttpReply& reply) const {
  if (!reply.IsSuccess()) return client_->Refusal(reply);
  Result<JsonNode> tree = ParseReply(*reply.body);
  if (!tree) return client_->FailFor(reply, tree.error(), tree.error().message);
  return tree;
}

Result<JsonNode> SalesforceOrg::Get(const Url& url) { return JsonOf(TRY(Send({url}))); }

Result<std::vector<std::string>> SalesforceOrg::ListObjects() {
  const JsonNode all = TRY(Get(TRY(client_->base().Below("sobjects"))));
  std::vector<std::string> names;
  for (const JsonNode& object : Member(all, "sobjects").children) {
    if (IsTrue(object, "queryable") && IsTrue(object, "replicateable") && !IsTrue(object, "deprecatedAndHidden") &&
        !std::ranges::contains(Split(kNeedFilters, ' '), TextOf(object, "name")))
      names.push_back(TextOf(object, "name"));
  }
  return names;
}

Result<SalesforceObject> SalesforceOrg::Describe(const std::string& name) {
  const HttpReply reply = TRY(Send({TRY(client_->base().Below(Format("sobjects/{}/describe", UrlEncode(name))))}));
  if (reply.status == 404) {
    return Fail(kTableNotFound, "Salesforce shows this user no object {}. A custom object's name ends in __c.",
                Quoted(name));
  }
  const JsonNode described = TRY(JsonOf(reply));
  SalesforceObject object{.name = TextOf(described, "name"),
                          .is_deletable = IsTrue(described, "deletable"),
                          .has_delete_log = IsTrue(described, "replicateable")};
  for (const JsonNode& field : Member(described, "fields").children) {
    const std::string& type = TextOf(field, "type");
    // The parts of an address or a location are fields too. For a file's content, a query gives only a link.
    if (type == "address" || type == "location" || type == "base64") continue;
    object.fields.push_back({TextOf(field, "name"), TypeOf(type)});
    // A roll-up summary is calculated too, but it is stored, and moves the cursor.
    if (!TextOf(field, "calculatedFormula").empty()) object.formulas.push_back(TextOf(field, "name"));
    // Bulk API lacks the one, and spells the other's numbers differently.
    if (type == "complexvalue" || type == "anyType") object.suits_bulk = false;
  }
  if (!IsSalesforceName(object.name) || object.fields.empty() ||
      !std::ranges::all_of(object.fields, IsSalesforceName, &Field::name))
    return client_->FailFor(reply, kUnexpectedReply, "It describes no object. Check instance_url.");
  for (const char* cursor : {"CreatedDate", "LastModifiedDate", "SystemModstamp"}) {
    const bool misses_updates = cursor == std::string_view("CreatedDate") && IsTrue(described, "updateable");
    if (FindField(object.fields, cursor) && !misses_updates) object.cursor = cursor;
  }
  return object;
}

Result<bool> SalesforceOrg::HasMoreThan(const SalesforceQuery& query, int64_t records) {
  const std::string soql = SalesforceQuery{query.object, {"COUNT()"}, query.condition}.ToSoql();
  const Url url = TRY(client_->base().Below("queryAll")).With("q", Format("{} LIMIT {}", soql, records + 1));
  const HttpReply reply = TRY(Send({url}));
  // Some objects cannot be counted.
  return reply.status != 400 && ParseCount(TextOf(TRY(JsonOf(reply)), "totalSize")) > records;
}

Status SalesforceOrg::EachPage(const SalesforceQuery& query,
                               const std::function<Status(std::vector<JsonNode>&)>& visit) {
  constexpr int64_t kMostEmptyPages = 1000;
  Url url = TRY(client_->base().Below("queryAll")).With("q", query.ToSoql());
  for (int64_t count = 0, empty_pages = 0;;) {
    const HttpReply reply = TRY(Send({url}));
    JsonNode page = TRY(JsonOf(reply));
    const auto records = std::ranges::find(page.children, "records", &JsonNode::key);
    if (records == page.children.end()) return client_->FailFor(reply, kUnexpectedReply, "It has no records.");
    count += std::ssize(records->children);
    empty_pages += records->children.empty() ? 1 : 0;
    TRY(visit(records->children));
    if (IsTrue(page, "done")) return {};
    url = TRY(client_->Follow(reply, TextOf(page, "nextRecordsUrl")));
    if (url.path == reply.url.path || count > ParseCount(TextOf(page, "totalSize")) || empty_pages > kMostEmptyPages)
      return client_->FailFor(reply, kUnexpectedReply, "Its pages do not end.");
  }
}

// A record that has stopped meeting the condition is dropped. It has changed, so a later read finds it.
Status SalesforceOrg::AddFields(SalesforceQuery query, std::vector<JsonNode>& records) {
  const std::string condition = query.condition.empty() ? "" : query.condition + " AND ";
  std::vector<JsonNode> completed;
  for (const auto some : records | std::views::chunk(kIdsInQuery)) {
    std::map<std::string, JsonNode*> by_id;
    std::vector<std::string> literals;
    for (JsonNode& record : some) {
      const std::string& id = TextOf(record, "Id");
      if (!IsSalesforceName(id)) return Fail(kUnexpectedReply, "A record of {} has no valid Id.", query.object);
      by_id.emplace(id, &record);
      literals.push_back("'" + id + "'");
    }
    query.condition = Format("{}Id IN ({})", condition, Join(literals, ","));
    TRY(EachPage(query, [&](std::vector<JsonNode>& parts) {
      for (JsonNode& part : parts) {
        if (const auto found = by_id.extract(TextOf(part, "Id")))
          completed.emplace_back(std::move(*found.mapped()))
              .children.append_range(part.children | std::views::as_rvalue);
      }
      return Status();
    }));
  }
  records = std::move(completed);
  return {};
}

Status SalesforceOrg::Query(const SalesforceQuery& query, const RecordHandler& handler) {
  const std::vector<std::vector<std::string>> lists = SplitFields(query.fields);
  return EachPage({query.object, lists[0], query.condition}, [&](std::vector<JsonNode>& records) -> Status {
    for (const std::vector<std::string>& list : lists | std::views::drop(1))
      TRY(AddFields({query.object, list, query.condition}, records));
    for (const JsonNode& record : records) TRY(handler(record));
    return {};
  });
}

Status SalesforceOrg::ReadDeleteLog(const std::string& object, int64_t from_micros, int64_t to_micros, DeleteLog& log) {
  // It ignores seconds, and takes no span under a minute.
  constexpr int64_t kShortestMicros = 2 * kMicrosPerMinute;
  from_micros = std::min(from_micros, to_micros - kShortestMicros);
  const auto spelled = [](int64_t micros) { return ReplaceAll(CursorValue::Time(micros).ToText(), "Z", "+00:00"); };
  const Url url = TRY(client_->base().Below(Format("sobjects/{}/deleted/", object)));
  const HttpReply reply = TRY(Send({url.With("start", spelled(from_micros)).With("end", spelled(to_micros))}));
  const std::string error = SalesforceErrorOf(reply);
  if (error == "EXCEEDED_ID_LIMIT" && to_micros - from_micros > kShortestMicros) {
    const int64_t middle = from_micros + ((to_micros - from_micros) / 2);
    TRY(ReadDeleteLog(object, from_micros, middle, log));
    return ReadDeleteLog(object, middle, to_micros, log);
  }
  if (error == "INVALID_REPLICATION_DATE") {
    log.earliest_micros = to_micros;
    return {};
  }
  if (!reply.IsSuccess()) return client_->Refusal(reply);
  const auto take = [&](std::string_view text) -> Status {
    const JsonNode record = JsonNode::Parse(text).value_or(JsonNode());
    const std::string& id = TextOf(record, "id");
    DeleteLog::Entry entry{.micros = TimeOf(record, "deletedDate").value_or(to_micros)};
    if (id.empty() || id.size() >= entry.id.size()) return Fail(kUnexpectedReply, "A deleted record has no valid Id.");
    std::ranges::copy(id, entry.id.begin());
    return log.entries->AppendItem(entry);
  };
  bool has_found = false;
  const JsonNode answer = TRY(client_->SplitRecords(reply, {{.name = "deletedRecords"}}, take, has_found));
  if (!has_found) return client_->FailFor(reply, kUnexpectedReply, "It has no deletedRecords.");
  log.earliest_micros = std::max(log.earliest_micros, TimeOf(answer, "earliestDateAvailable").value_or(0));
  log.latest_micros = TimeOf(answer, "latestDateCovered").value_or(to_micros);
  return {};
}

}  // namespace lakeload
