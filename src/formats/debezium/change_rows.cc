#include "formats/debezium/change_rows.h"

#include <algorithm>

#include "base/text.h"
#include "formats/debezium/mongo_document.h"
#include "types/merge.h"
#include "types/text/quantity_text.h"
#include "types/text/value_text.h"
#include "types/variant/convert.h"

namespace lakeload {
namespace {

constexpr ErrorClass kNoConnectSchema{"DEBEZIUM_SCHEMA_MISSING", ErrorKind::kMisuse};
constexpr ErrorClass kUnavailableValue{"DEBEZIUM_VALUE_UNAVAILABLE", ErrorKind::kMisuse};
constexpr ErrorClass kSeveralTables{"DEBEZIUM_SEVERAL_TABLES", ErrorKind::kMisuse};

const Schema& MongoColumns() {
  static const Schema kColumns = {{"_id", TypeKind::kString}, {"document", TypeKind::kVariant}};
  return kColumns;
}

// A heartbeat, the start or end of a transaction, or a statement that changes a schema.
bool IsAboutNoRow(const JsonMembers& payload) {
  const auto has = [&](std::string_view name) {
    return std::ranges::any_of(payload.all, [&](const auto& member) { return member.first == name; });
  };
  return (payload.all.size() == 1 && has("ts_ms")) || (has("status") && has("event_count")) ||
         (has("source") && (has("ddl") || has("tableChanges")));
}

// `*` at the end of the pattern stands for any text.
bool NamesTable(std::string_view pattern, std::string_view table) {
  const bool is_prefix = pattern.ends_with('*');
  pattern.remove_suffix(is_prefix ? 1 : 0);
  for (; !EqualsIgnoreCase(is_prefix ? table.substr(0, pattern.size()) : table, pattern);
       table.remove_prefix(table.find('.') + 1)) {
    if (!table.contains('.')) return false;
  }
  return true;
}

std::optional<int64_t> EmittedMicros(const JsonMembers& payload) {
  if (const std::optional<int64_t> micros = ParseCount(payload.Get("ts_us"))) return micros;
  const std::optional<int64_t> millis = ParseCount(payload.Get("ts_ms"));
  return millis && *millis < INT64_MAX / 1000 ? std::optional(*millis * 1000) : std::nullopt;
}

}  // namespace

const Schema& ChangeColumns() {
  static const Schema kColumns = {
      {"_change_type", TypeKind::kString},
      {"_sequence", DataType::Struct({{"time", TypeKind::kTimestamp}, {"offset", TypeKind::kLong}})},
      {"_source", TypeKind::kString}};
  return kColumns;
}

Result<bool> ChangeRows::IsWanted(const JsonMembers& source) {
  const std::optional<std::string>& wanted = request_.options.changes.table;
  if (!wanted && !only_table_) return true;
  std::string table;
  for (const std::string_view part : {"db", "schema", "table", "collection"}) {
    const std::string name = parser_.StringOf(source.Get(part)).value_or("");
    table += (table.empty() || name.empty() ? "" : ".") + name;
  }
  if (wanted) return NamesTable(*wanted, table);
  if (only_table_->empty()) only_table_ = table;
  if (only_table_ == table) return true;
  return Fail(kSeveralTables,
              "There are changes of {} and of {}. Choose one with the option sourceTable, or set that to '*' for all.",
              Quoted(*only_table_), Quoted(table));
}

Result<std::optional<ChangeRows::Change>> ChangeRows::Classify(Envelope envelope) {
  const std::string operation = parser_.StringOf(envelope.payload.Get("op")).value_or("");
  // `m` is a message that a program has written into PostgreSQL's log.
  if (envelope.is_null || operation == "m" || (operation.empty() && IsAboutNoRow(envelope.payload)))
    return std::nullopt;
  const std::optional<JsonMembers> source = parser_.MembersOf(envelope.payload.Get("source"));
  if (!source || operation.size() != 1 || !std::string_view("rcudt").contains(operation)) {
    return Fail(kMalformedRecord,
                "It is no change event of Debezium, which has an op and a source. A transformation such as "
                "ExtractNewRecordState takes those away: remove it, or leave changeFormat out.");
  }
  if (!TRY(IsWanted(*source))) return std::nullopt;
  Change change{std::move(envelope), operation[0], source->Get("connector") == R"("mongodb")"};
  if (change.is_mongo) return change;
  if (!change.envelope.schema) {
    return Fail(kNoConnectSchema,
                "The event has no schema, so its decimals and times cannot be told from text and numbers. Set the "
                "connector's value.converter.schemas.enable to true. To read it as it is, leave changeFormat out.");
  }
  change.row = change.envelope.schema->Find("after");
  if (change.row == nullptr || !change.row->type.Is(TypeKind::kStruct))
    return Fail(kMalformedRecord, "The event's schema has no struct named after.");
  return change;
}

void ChangeRows::StartFile() {
  only_table_.emplace();
  shown_schema_.reset();
  values_.has_cut_time = false;
}

bool ChangeRows::is_full() const {
  constexpr size_t kMostRows = 4096;
  constexpr size_t kMostValues = 200'000;
  return rows_.size() >= kMostRows || rows_.size() * request_.columns.size() >= kMostValues;
}

Result<ChangeRows::Outcome> ChangeRows::Survey(std::string_view value,
                                               const std::function<Status(const Schema&)>& visit) {
  Result<std::optional<Envelope>> envelope = parser_.Parse(value);
  if (envelope && !*envelope) return Outcome::kNoJson;
  // Reading reports what is wrong with an event.
  if (!envelope || (shown_schema_ && (*envelope)->schema == shown_schema_)) return Outcome::kNoChange;
  const Result<std::optional<Change>> change = Classify(**std::move(envelope));
  if (FailedWith(change, ErrorKind::kMisuse)) return Failure(change.error());
  if (!change || !*change) return Outcome::kNoChange;
  shown_schema_ = (*change)->envelope.schema;
  const Schema& columns = (*change)->is_mongo ? MongoColumns() : (*change)->row->type.children();
  for (const Field& own : ChangeColumns()) {
    if (!FindField(columns, own.name)) continue;
    return Fail(
        "COLUMN_ALREADY_EXISTS",
        "The table has a column {}, and changes have one too. Leave it out with Debezium's column.exclude.list.",
        own.name);
  }
  TRY(visit(columns));
  return Outcome::kRow;
}

Result<ChangeRows::Outcome> ChangeRows::Add(const ChangeRecord& record, ReadFaults& faults) {
  const size_t row = rows_.size();
  const Result<Outcome> outcome = [&] -> Result<Outcome> {
    std::optional<Envelope> envelope =
        record.value.empty() ? Envelope{.is_null = true} : TRY(parser_.Parse(record.value));
    if (!envelope) return Outcome::kNoJson;
    // Compaction can remove a delete, and leave only its tombstone.
    const bool is_tombstone = envelope->is_null && !record.key.empty();
    const std::optional<Change> change = TRY(Classify(*std::move(envelope)));
    if (!change && !is_tombstone) return Outcome::kNoChange;
    Row& values = rows_.emplace_back();
    for (const ReadColumn& column : request_.columns) values.push_back(column.if_missing);
    TRY(change ? AddChange(*change, record, faults) : AddKey(record.key, faults));
    if (is_tombstone) AddOrder("delete", record.sent_micros.value_or(0), record.offset, faults);
    return Outcome::kRow;
  }();
  if (outcome || outcome.error().kind == ErrorKind::kMisuse) return outcome;
  rows_.resize(row);
  std::erase_if(faults, [&](const ReadFault& fault) { return std::cmp_equal(fault.row, row); });
  AddBroken(outcome.error().message, faults);
  return Outcome::kRow;
}

void ChangeRows::AddBroken(std::string why, ReadFaults& faults) {
  faults.push_back({.row = std::ssize(rows_), .why = std::move(why)});
  rows_.emplace_back(request_.columns.size());
}

Result<BatchPtr> ChangeRows::Finish() { return BatchFromRows(SchemaOf(request_.columns), std::exchange(rows_, {})); }

Status ChangeRows::AddChange(const Change& change, const ChangeRecord& record, ReadFaults& faults) {
  const JsonMembers& payload = change.envelope.payload;
  const std::optional<int64_t> micros = record.sent_micros ? record.sent_micros : EmittedMicros(payload);
  if (!micros) return Fail(kMalformedRecord, "The event has no whole number in ts_ms, which puts it in order.");
  const char operation = change.operation;
  const bool is_delete = operation == 'd';
  AddOrder(operation == 't'   ? "truncate"
           : is_delete        ? "delete"
           : operation == 'u' ? "update"
                              : "insert",
           *micros, record.offset, faults);
  if (!SlotsOf("_source").empty()) Set("_source", payload.Get("source"), TypeKind::kString, faults);
  if (operation == 't') return {};
  if (change.is_mongo) return AddDocument(change, record.key, faults);
  const std::string_view image = payload.Get(is_delete ? "before" : "after");
  if (is_delete && image.empty() && !record.key.empty()) return AddKey(record.key, faults);
  return AddImage(image, *change.row, is_delete, faults);
}

void ChangeRows::AddOrder(std::string_view type, int64_t micros, int64_t offset, ReadFaults& faults) {
  Set("_change_type", type, TypeKind::kString, faults);
  Set("_sequence", Value(Value::Items{micros, offset}), ChangeColumns()[1].type, faults);
}

Status ChangeRows::AddImage(std::string_view image, const ConnectField& row, bool is_delete, ReadFaults& faults) {
  const std::optional<JsonMembers> members = parser_.MembersOf(image);
  if (!members) {
    return Fail(kMalformedRecord,
                "The event does not say which row it changes. Give the table a primary key, and in PostgreSQL a "
                "REPLICA IDENTITY.");
  }
  size_t next = 0;
  for (const auto& [name, json] : members->all) {
    const bool is_next = next < row.children.size() && row.children[next].name == name;
    const ConnectField* field = is_next ? &row.children[next++] : row.Find(name);
    if (field == nullptr) return Fail(kMalformedRecord, "The event's schema lacks its field {}.", QuoteName(name));
    if (!values_.IsUnavailable(json, *field)) {
      AddValue(json, *field, faults);
    } else if (is_delete || request_.options.changes.nulls_unavailable) {
      AddValue("", *field, faults);
    } else {
      // The event is sound. A stream that kept it among its rejects would leave a stale row in the replica.
      return Fail(request_.options.faults.mode == ParserMode::kUnstated ? kUnavailableValue : kMalformedRecord,
                  "The event lacks the value of {}, which is large and has not changed. Have Debezium send it, with "
                  "REPLICA IDENTITY FULL or its reselect post processor. Or set unavailableValues to 'null', and apply "
                  "the changes with IGNORE NULL UPDATES ON that column.",
                  QuoteName(name));
    }
  }
  return {};
}

void ChangeRows::AddValue(std::string_view json, const ConnectField& field, ReadFaults& faults) {
  const bool is_null = json.empty() || json == "null";
  const std::vector<size_t>& slots = SlotsOf(field.name);
  if (slots.empty() && !is_null && request_.IsExtra(field.name)) {
    faults.push_back({.kind = ReadFault::Kind::kExtra,
                      .row = std::ssize(rows_) - 1,
                      .path = {field.name},
                      .json = values_.Decoded(json, field)});
  }
  for (const size_t slot : slots) {
    Result<Value> value = is_null ? Value() : values_.Read(json, field, request_.columns[slot].type);
    if (!value) Report(value.error(), values_.Decoded(json, field), slot, field.type, faults);
    rows_.back()[slot] = std::move(value).value_or(Value());
  }
}

// An update has no document if that was deleted before Debezium looked it up. The delete then follows.
Status ChangeRows::AddDocument(const Change& change, std::string_view key, ReadFaults& faults) {
  const std::optional<std::string> json =
      parser_.StringOf(change.envelope.payload.Get(change.operation == 'd' ? "before" : "after"));
  const std::string document = json ? TRY(MongoToVariant(*json)) : "";
  if (json) Set("document", document, TypeKind::kVariant, faults);
  if (!key.empty()) return AddKey(key, faults);
  if (const std::optional<VariantView> id = json ? VariantView(document).Find("_id") : std::nullopt)
    return SetMongoId(*id, faults);
  return Fail(kMalformedRecord,
              "The event does not say which document it changes. Read it from Kafka, or set Debezium's capture.mode to "
              "change_streams_update_full_with_pre_image.");
}

Status ChangeRows::SetMongoId(const VariantView& id, ReadFaults& faults) {
  Set("_id", TRY(FromVariant(id, TypeKind::kString, {})), TypeKind::kString, faults);
  return {};
}

Status ChangeRows::AddKey(std::string_view key, ReadFaults& faults) {
  const std::optional<Envelope> envelope = TRY(key_parser_.Parse(key));
  if (!envelope || envelope->payload.all.empty())
    return Fail(kMalformedRecord, "The key is no JSON object. Set the connector's key.converter to JsonConverter.");
  if (!SlotsOf("_id").empty() && !SlotsOf("document").empty() && SlotsOf("id").empty()) {
    if (const std::optional<std::string> id = parser_.StringOf(envelope->payload.Get("id")))
      return SetMongoId(VariantView(TRY(MongoToVariant(*id))), faults);
  }
  for (const auto& [name, json] : envelope->payload.all) {
    const std::vector<size_t>& slots = SlotsOf(name);
    if (slots.empty()) continue;
    // Without a schema, only values that JSON has types for can be read.
    const ConnectField plain{name, request_.columns[slots[0]].type};
    const ConnectField* field = envelope->schema ? envelope->schema->Find(name) : nullptr;
    if (field == nullptr && !plain.type.IsIntegral() && !plain.type.HasBytes() && !plain.type.Is(TypeKind::kBoolean)) {
      return Fail(
          kMalformedRecord,
          "The key has no schema, which its {} needs. Set the connector's key.converter.schemas.enable to true.",
          QuoteName(name));
    }
    AddValue(json, field != nullptr ? *field : plain, faults);
  }
  return {};
}

void ChangeRows::Set(std::string_view name, const Value& value, const DataType& type, ReadFaults& faults) {
  for (const size_t slot : SlotsOf(name)) {
    const DataType& to = request_.columns[slot].type;
    Result<Value> stored = to == type ? value : StoreIfPossible(value, type, to, request_.zone);
    if (!stored) {
      std::string json;
      AppendValueJson(value, type, request_.zone, json);
      Report(stored.error(), std::move(json), slot, type, faults);
    }
    rows_.back()[slot] = std::move(stored).value_or(Value());
  }
}

void ChangeRows::Report(const Error& error, std::string json, size_t slot, const DataType& type,
                        ReadFaults& faults) const {
  const ReadColumn& column = request_.columns[slot];
  const bool is_drift = column.conversion == Conversion::kInferred && MergeTypes(column.type, type) != column.type;
  faults.push_back({.kind = is_drift ? ReadFault::Kind::kUnforeseen : ReadFault::Kind::kMisfit,
                    .row = std::ssize(rows_) - 1,
                    .why = error.message,
                    .path = {column.name},
                    .json = std::move(json)});
}

const std::vector<size_t>& ChangeRows::SlotsOf(std::string_view name) {
  if (const auto known = slots_.find(name); known != slots_.end()) return known->second;
  std::vector<size_t>& slots = slots_[std::string(name)];
  for (size_t slot = 0; slot < request_.columns.size(); ++slot) {
    if (request_.MatchKey(request_.columns[slot].name) == request_.MatchKey(name)) slots.push_back(slot);
  }
  return slots;
}

}  // namespace lakeload
