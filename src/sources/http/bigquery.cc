#include "sources/http/bigquery.h"

#include <ranges>

#include "base/text.h"
#include "sources/http/paging.h"
#include "sources/http/records.h"
#include "types/calendar.h"
#include "types/text/datetime_text.h"
#include "types/text/number_text.h"

namespace lakeload {
namespace {

constexpr int64_t kFirstMicros = ToDays({1, 1, 1}) * kMicrosPerDay;
constexpr int64_t kEndMicros = ToDays({10'000, 1, 1}) * kMicrosPerDay;

Schema ColumnsOf(const JsonNode& parent);

DataType TypeOf(const JsonNode& field) {
  const std::string& type = TextOf(field, "type");
  if (type == "RECORD" || type == "STRUCT") return DataType::Struct(ColumnsOf(field));
  if (type == "INTEGER" || type == "INT64") return TypeKind::kLong;
  if (type == "FLOAT" || type == "FLOAT64") return TypeKind::kDouble;
  if (type == "BOOLEAN" || type == "BOOL") return TypeKind::kBoolean;
  if (type == "NUMERIC") return DataType::Decimal(kMaxDecimalPrecision, 9);
  if (type == "BYTES") return TypeKind::kBinary;
  if (type == "DATE") return TypeKind::kDate;
  if (type == "DATETIME") return TypeKind::kTimestampNtz;
  return type == "TIMESTAMP" ? TypeKind::kTimestamp : TypeKind::kString;
}

Schema ColumnsOf(const JsonNode& parent) {
  Schema columns;
  for (const JsonNode& field : Member(parent, "fields").children) {
    const DataType type = TypeOf(field);
    columns.push_back({TextOf(field, "name"), TextOf(field, "mode") == "REPEATED" ? DataType::Array(type) : type});
  }
  return columns;
}

Status AppendValue(const JsonNode& value, const DataType& type, std::string& json);

// A row or a record is `{"f": [{"v": value}, ...]}`, without names.
Status AppendMembers(const JsonNode& record, const Schema& fields, std::string& json) {
  const std::vector<JsonNode>& cells = Member(record, "f").children;
  if (cells.size() != fields.size())
    return Fail(kUnexpectedReply, "A row lacks its table's columns, as when the table has just changed. Run it again.");
  json += '{';
  for (const auto& [cell, field] : std::views::zip(cells, fields)) {
    const JsonNode& value = Member(cell, "v");
    if (value.kind == JsonNode::Kind::kNull) continue;
    AddMember(json, field.name, "");
    TRY(AppendValue(value, field.type, json));
  }
  return {};
}

Status AppendValue(const JsonNode& value, const DataType& type, std::string& json) {
  if (value.kind == JsonNode::Kind::kNull) {
    json += "null";
  } else if (type.Is(TypeKind::kStruct)) {
    TRY(AppendMembers(value, type.children(), json));
    json += '}';
  } else if (type.Is(TypeKind::kArray)) {
    json += '[';
    for (const JsonNode& cell : value.children) {
      if (&cell != value.children.data()) json += ',';
      TRY(AppendValue(Member(cell, "v"), type.children()[0].type, json));
    }
    json += ']';
  } else if (const auto number = type.Is(TypeKind::kTimestamp) ? NumberText::Parse(value.text) : std::nullopt) {
    // It is in microseconds, as was asked, or else in seconds with a point.
    const Int128 micros = number->Unscaled(number->has_point ? 6 : 0, /*round=*/true).value_or(INT64_MAX);
    if (micros < kFirstMicros || micros >= kEndMicros)
      return Fail(kUnexpectedReply, "{} is no TIMESTAMP.", Quoted(value.text));
    AppendJsonString(TimestampToText(static_cast<int64_t>(micros)) + "Z", json);
  } else {
    AppendJsonString(value.ToText(/*as_doubles=*/false), json);
  }
  return {};
}

}  // namespace

BigQueryDataset::BigQueryDataset(std::unique_ptr<ApiClient> client, std::string_view project, std::string_view dataset)
    : client_(std::move(client)),
      path_(Format("projects/{}/datasets/{}/tables", UrlEncode(project), UrlEncode(dataset))) {}

Status BigQueryDataset::EachItem(const Url& url, const std::string& list, const std::string& next,
                                 const std::function<Status(const JsonNode&)>& visit) {
  const Paging paging{.kind = Paging::Kind::kCursor,
                      .records = FieldPath{{.name = list}},
                      .allows_missing_records = true,
                      .next = FieldPath{{.name = next}},
                      .parameter = "pageToken"};
  return paging.Read(*client_, url.With("prettyPrint", "false"), {}, [&](std::string_view text) -> Status {
    const std::optional<JsonNode> item = JsonNode::Parse(text);
    return item ? visit(*item) : Fail(kUnexpectedReply, "An item of its {} is not valid JSON.", list);
  });
}

Result<std::vector<std::string>> BigQueryDataset::ListTables() {
  std::vector<std::string> names;
  const Url url = TRY(client_->base().Below(path_)).With("maxResults", "1000");
  TRY(EachItem(url, "tables", "nextPageToken", [&](const JsonNode& table) {
    names.push_back(TextOf(Member(table, "tableReference"), "tableId"));
    return Status();
  }));
  return names;
}

Result<BigQueryTable> BigQueryDataset::Describe(const std::string& name) {
  const JsonNode table = TRY(client_->GetJson(TRY(client_->base().Below(path_ + "/" + UrlEncode(name)))));
  return BigQueryTable{name, ColumnsOf(Member(table, "schema")),
                       Format("{}/{}", TextOf(table, "lastModifiedTime"), TextOf(table, "numRows")),
                       Member(table, "streamingBuffer").kind == JsonNode::Kind::kObject};
}

Status BigQueryDataset::Read(const BigQueryTable& table, const RowHandler& handler) {
  const Url url = TRY(client_->base().Below(Format("{}/{}/data", path_, UrlEncode(table.name))));
  TRY(EachItem(url.With("formatOptions.useInt64Timestamp", "true"), "rows", "pageToken", [&](const JsonNode& row) {
    std::string members;
    return AppendMembers(row, table.columns, members).and_then([&] { return handler(std::move(members)); });
  }));
  if (table.is_streamed_into || TRY(Describe(table.name)).version == table.version) return {};
  return Fail(kApiUnavailable, "BigQuery's table {} has changed while it was read. Run it again.", Quoted(table.name));
}

}  // namespace lakeload
