#include "delta/log/action_codec.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <type_traits>

#include "base/text.h"

// Each action's fields are listed once. That list gives its column type and turns it into a Value of that type and
// back; JSON and Parquet then only have to deal in Values.

namespace lakeload {
namespace {

using Json = nlohmann::json;

constexpr auto kInCommitTimestamp = "inCommitTimestamp";

template <typename T, typename Action>
concept Is = std::is_same_v<std::remove_const_t<T>, Action>;

void VisitFields(Is<Protocol> auto& action, auto field) {
  field("minReaderVersion", action.min_reader_version);
  field("minWriterVersion", action.min_writer_version);
  field("readerFeatures", action.reader_features);
  field("writerFeatures", action.writer_features);
}

void VisitFields(Is<DataFormat> auto& format, auto field) {
  field("provider", format.provider);
  field("options", format.options);
}

void VisitFields(Is<Metadata> auto& action, auto field) {
  field("id", action.id);
  field("name", action.name);
  field("description", action.description);
  field("format", action.format);
  field("schemaString", action.schema_json);
  field("partitionColumns", action.partition_columns);
  field("configuration", action.configuration);
  field("createdTime", action.created_time);
}

void VisitFields(Is<DeletionVector> auto& vector, auto field) {
  field("storageType", vector.storage_type);
  field("pathOrInlineDv", vector.path_or_inline);
  field("offset", vector.offset);
  field("sizeInBytes", vector.size_in_bytes);
  field("cardinality", vector.cardinality);
}

void VisitFields(Is<AddFile> auto& action, auto field) {
  field("path", action.path);
  field("partitionValues", action.partition_values);
  field("size", action.size);
  field("modificationTime", action.modification_time);
  field("dataChange", action.data_change);
  field("stats", action.stats);
  field("tags", action.tags);
  field("deletionVector", action.deletion_vector);
  field("baseRowId", action.base_row_id);
  field("defaultRowCommitVersion", action.default_row_commit_version);
  field("clusteringProvider", action.clustering_provider);
}

void VisitFields(Is<RemoveFile> auto& action, auto field) {
  field("path", action.path);
  field("deletionTimestamp", action.deletion_timestamp);
  field("dataChange", action.data_change);
  field("extendedFileMetadata", action.extended_file_metadata);
  field("partitionValues", action.partition_values);
  field("size", action.size);
  field("stats", action.stats);
  field("tags", action.tags);
  field("deletionVector", action.deletion_vector);
  field("baseRowId", action.base_row_id);
  field("defaultRowCommitVersion", action.default_row_commit_version);
}

void VisitFields(Is<ChangeFile> auto& action, auto field) {
  field("path", action.path);
  field("partitionValues", action.partition_values);
  field("size", action.size);
  field("dataChange", action.data_change);
}

void VisitFields(Is<Correction> auto& correction, auto field) {
  field("column", correction.column);
  field("paths", correction.paths);
  field("files", correction.files);
}

void VisitFields(Is<Txn> auto& action, auto field) {
  field("appId", action.app_id);
  field("version", action.version);
  field("lastUpdated", action.last_updated);
}

void VisitFields(Is<DomainMetadata> auto& action, auto field) {
  field("domain", action.domain);
  field("configuration", action.configuration);
  field("removed", action.removed);
}

void VisitFields(Is<Sidecar> auto& action, auto field) { field("path", action.path); }

void VisitFields(Is<CommitInfo> auto& action, auto field) {
  field("timestamp", action.timestamp);
  field("userId", action.user_id);
  field("userName", action.user_name);
  field("operation", action.operation);
  field("operationParameters", action.parameters);
  field("readVersion", action.read_version);
  field("isolationLevel", action.isolation_level);
  field("isBlindAppend", action.is_blind_append);
  field("operationMetrics", action.metrics);
  field("lakeloadAppendedFiles", action.appended_files);
  field("lakeloadCorrection", action.correction);
  field("lakeloadIsUpsert", action.is_upsert);
  field("userMetadata", action.user_metadata);
  field("engineInfo", action.engine_info);
  field("txnId", action.txn_id);
}

// Calls `kind(name, narrowest scope, optional or vector)`.
void VisitKinds(Is<Actions> auto& actions, auto kind) {
  kind("commitInfo", ActionScope::kCommitInfo, actions.commit_info);
  kind("protocol", ActionScope::kTableState, actions.protocol);
  kind("metaData", ActionScope::kTableState, actions.metadata);
  kind("txn", ActionScope::kTableState, actions.txns);
  kind("domainMetadata", ActionScope::kAllState, actions.domains);
  kind("remove", ActionScope::kAllState, actions.removes);
  kind("add", ActionScope::kAllState, actions.adds);
  kind("sidecar", ActionScope::kAllState, actions.sidecars);
  kind("cdc", ActionScope::kChangeFeed, actions.change_files);
}

template <typename T>
concept Optional = std::is_same_v<T, std::optional<typename T::value_type>>;
template <typename T>
concept List = std::is_same_v<T, std::vector<typename T::value_type>>;
template <typename T>
concept StringMap = Is<T, Properties> || Is<T, NullableProperties>;
template <typename T>
concept Scalar = std::is_integral_v<T> || Is<T, std::string>;

template <typename T>
DataType TypeOf() {
  if constexpr (Is<T, bool>) {
    return TypeKind::kBoolean;
  } else if constexpr (std::is_integral_v<T>) {
    return Is<T, int32_t> ? TypeKind::kInt : TypeKind::kLong;
  } else if constexpr (Is<T, std::string>) {
    return TypeKind::kString;
  } else if constexpr (Optional<T>) {
    return TypeOf<typename T::value_type>();
  } else if constexpr (List<T>) {
    return DataType::Array(TypeOf<typename T::value_type>());
  } else if constexpr (StringMap<T>) {
    return DataType::Map(TypeKind::kString, TypeKind::kString);
  } else {
    Schema fields;
    const T sample;
    VisitFields(sample,
                [&]<typename Member>(const char* name, const Member&) { fields.push_back({name, TypeOf<Member>()}); });
    return DataType::Struct(std::move(fields));
  }
}

template <typename T>
Value ToValue(const T& from) {
  if constexpr (Scalar<T>) {
    return from;
  } else if constexpr (Optional<T>) {
    return from ? ToValue(*from) : Value();
  } else {
    Value::Items items;
    if constexpr (List<T>) {
      items.assign(from.begin(), from.end());
    } else if constexpr (StringMap<T>) {
      for (const auto& [key, value] : from) {
        items.emplace_back(key);
        items.push_back(ToValue(value));
      }
    } else {
      VisitFields(from, [&](const char*, const auto& member) { items.push_back(ToValue(member)); });
    }
    return Value(std::move(items));
  }
}

// NULL leaves the default.
template <typename T>
void FromValue(const Value& value, T& into) {
  if (value.is_null()) return;
  if constexpr (Is<T, bool>) {
    into = value.boolean();
  } else if constexpr (std::is_integral_v<T>) {
    into = static_cast<T>(value.integer());
  } else if constexpr (Is<T, std::string>) {
    into = value.text();
  } else if constexpr (Optional<T>) {
    FromValue(value, into.emplace());
  } else if constexpr (List<T>) {
    for (const Value& item : value.items()) FromValue(item, into.emplace_back());
  } else if constexpr (StringMap<T>) {
    const Value::Items& items = value.items();
    for (size_t i = 0; i < items.size(); i += 2) FromValue(items[i + 1], into[items[i].text()]);
  } else {
    auto item = value.items().begin();
    VisitFields(into, [&](const char*, auto& member) { FromValue(*item++, member); });
  }
}

// What does not have the expected type becomes NULL, and clears `well_formed`.
Value ValueFromJson(const Json& json, const DataType& type, bool& well_formed) {
  if (json.is_null()) return {};
  if (type.Is(TypeKind::kString)) return json.is_string() ? json.get<std::string>() : json.dump();
  if (type.Is(TypeKind::kBoolean) && json.is_boolean()) return json.get<bool>();
  if (type.IsIntegral() && json.is_number_integer()) return json.get<int64_t>();
  Value::Items items;
  if (type.Is(TypeKind::kArray) && json.is_array()) {
    for (const Json& item : json) items.push_back(ValueFromJson(item, type.children()[0].type, well_formed));
  } else if (type.Is(TypeKind::kMap) && json.is_object()) {
    for (const auto& [key, item] : json.items()) {
      items.emplace_back(key);
      items.push_back(ValueFromJson(item, type.children()[1].type, well_formed));
    }
  } else if (type.Is(TypeKind::kStruct) && json.is_object()) {
    for (const Field& field : type.children()) {
      const auto member = json.find(field.name);
      items.push_back(member == json.end() ? Value() : ValueFromJson(*member, field.type, well_formed));
    }
  } else {
    well_formed = false;
    return {};
  }
  return Value(std::move(items));
}

// Delta's JSON leaves out the fields of a struct that are NULL.
Json ValueToJson(const Value& value, const DataType& type) {
  if (value.is_null()) return nullptr;
  if (type.Is(TypeKind::kString)) return value.text();
  if (type.Is(TypeKind::kBoolean)) return value.boolean();
  if (type.IsIntegral()) return value.integer();
  const Value::Items& items = value.items();
  const Schema& children = type.children();
  Json json = type.Is(TypeKind::kArray) ? Json::array() : Json::object();
  for (size_t i = 0; i < items.size(); ++i) {
    if (type.Is(TypeKind::kArray)) {
      json.push_back(ValueToJson(items[i], children[0].type));
    } else if (type.Is(TypeKind::kMap)) {
      if (i % 2 == 1) json[items[i - 1].text()] = ValueToJson(items[i], children[1].type);
    } else if (!items[i].is_null()) {
      json[children[i].name] = ValueToJson(items[i], children[i].type);
    }
  }
  return json;
}

struct Kind {
  Field column;
  ActionScope narrowest_scope;

  [[nodiscard]] bool IsIn(ActionScope scope) const {
    return scope == narrowest_scope || (scope > narrowest_scope && narrowest_scope != ActionScope::kCommitInfo);
  }
};

const std::vector<Kind>& Kinds() {
  static const std::vector<Kind> kKinds = [] {
    std::vector<Kind> kinds;
    const Actions sample;
    VisitKinds(sample, [&]<typename Holder>(const char* name, ActionScope scope, const Holder&) {
      kinds.push_back({{name, TypeOf<typename Holder::value_type>()}, scope});
    });
    return kinds;
  }();
  return kKinds;
}

const Kind* FindKind(std::string_view name) {
  const auto found = std::ranges::find_if(Kinds(), [&](const Kind& kind) { return kind.column.name == name; });
  return found == Kinds().end() ? nullptr : &*found;
}

// A line holds one action, so its first key tells, without parsing, that it is of no interest.
bool IsOutOfScope(std::string_view line, ActionScope scope) {
  if (!line.starts_with("{\"") || !line.ends_with("}}")) return false;
  const Kind* kind = FindKind(line.substr(2, line.find('"', 2) - 2));
  return kind != nullptr && !kind->IsIn(scope);
}

bool AddJsonLine(std::string_view line, ActionScope scope, Actions& actions) {
  const Json json = Json::parse(line, nullptr, /*allow_exceptions=*/false);
  if (!json.is_object()) return false;
  bool well_formed = true;
  for (const auto& [name, body] : json.items()) {
    const Kind* kind = FindKind(name);
    if (kind == nullptr || !kind->IsIn(scope) || body.is_null()) continue;
    AddActionValue(name, ValueFromJson(body, kind->column.type, well_formed), actions);
    if (actions.commit_info && body.contains(kInCommitTimestamp) && body[kInCommitTimestamp].is_number_integer())
      actions.commit_info->timestamp = body[kInCommitTimestamp].get<int64_t>();
  }
  return well_formed || scope == ActionScope::kCommitInfo;
}

}  // namespace

Result<Actions> ActionsFromJson(std::string_view lines, ActionScope scope, std::string_view path) {
  if (Trim(lines).empty()) return Fail(kCorruptLog, "{} is empty. Restore it from a backup.", path);
  Actions actions;
  int64_t number = 0;
  for (const std::string_view line : Split(lines, '\n')) {
    ++number;
    // A line without an end may have been cut, which only parsing shows.
    const bool is_ended = line.end() != lines.end();
    if (Trim(line).empty() || (is_ended && IsOutOfScope(line, scope)) || AddJsonLine(line, scope, actions)) continue;
    return Fail(kCorruptLog, "Line {} of {} is no valid action: {}. Restore the file from a backup.", number, path,
                Quoted(line));
  }
  return actions;
}

std::string ActionsToJson(const Actions& actions, const CommitMarks& marks) {
  std::string lines;
  VisitActionValues(actions, [&](std::string_view name, const Value& value) {
    Json body = ValueToJson(value, FindKind(name)->column.type);
    if (name == "commitInfo") {
      if (marks.has_in_commit_timestamp) body[kInCommitTimestamp] = body.value("timestamp", int64_t{0});
      if (marks.preserves_row_ids)
        body["tags"]["delta.rowTracking.preserved"] = *marks.preserves_row_ids ? "true" : "false";
    }
    // The history may quote a file name that is not UTF-8, and no reader would open a log that is not.
    lines += Json::object({{name, std::move(body)}}).dump(-1, ' ', false, Json::error_handler_t::replace);
    lines += '\n';
  });
  return lines;
}

Schema ActionColumns(ActionScope scope) {
  Schema columns;
  for (const Kind& kind : Kinds()) {
    if (kind.IsIn(scope)) columns.push_back(kind.column);
  }
  return columns;
}

void AddActionValue(std::string_view kind, const Value& value, Actions& actions) {
  VisitKinds(actions, [&]<typename Holder>(std::string_view name, ActionScope, Holder& holder) {
    if (name != kind) return;
    if constexpr (Optional<Holder>) {
      FromValue(value, holder);
    } else {
      FromValue(value, holder.emplace_back());
    }
  });
}

void VisitActionValues(const Actions& actions, const std::function<void(std::string_view, Value)>& visit) {
  VisitKinds(actions, [&]<typename Holder>(std::string_view name, ActionScope, const Holder& holder) {
    if constexpr (Optional<Holder>) {
      if (holder) visit(name, ToValue(*holder));
    } else {
      for (const auto& action : holder) visit(name, ToValue(action));
    }
  });
}

}  // namespace lakeload
