#include <algorithm>
#include <array>

#include "base/text.h"
#include "plan/binder.h"
#include "plan/functions/definition.h"
#include "plan/functions/from_json.h"
#include "plan/functions/json_path.h"
#include "plan/functions/json_tree.h"
#include "types/cast.h"
#include "types/text/datetime_pattern.h"
#include "types/text/text_cursor.h"
#include "types/text/value_text.h"

namespace lakeload {
namespace {

using enum TypeKind;
using Json = JsonNode::Kind;

Result<JsonPath> ParsePath(std::string_view text) {
  TextCursor in(text);
  if (!in.Skip('$')) return std::nullopt;
  std::vector<PathStep> steps;
  while (!in.AtEnd()) {
    PathStep& step = steps.emplace_back();
    if (in.Skip('.')) {
      step.name = in.TakeWhile([](char c) { return c != '.' && c != '['; });
      if (step.name.empty()) return std::nullopt;
    } else if (in.rest().starts_with("['") || in.rest().starts_with("[\"")) {
      // Spark takes only single quotes. Databricks takes both.
      step.kind = PathStep::Kind::kQuotedName;
      const char quote = in.rest()[1];
      in.Skip('[');
      for (in.Skip(quote); !in.AtEnd() && in.Peek() != quote; in.Skip(step.name.back())) {
        in.Skip('\\');
        step.name += in.Peek();
      }
      if (!in.Skip(quote) || !in.Skip(']')) return std::nullopt;
    } else if (in.SkipIgnoringCase("[*]")) {
      step.kind = PathStep::Kind::kEach;
    } else {
      step.kind = PathStep::Kind::kIndex;
      if (!in.Skip('[') || !in.Number(1, 9, step.index) || !in.Skip(']')) return std::nullopt;
    }
  }
  return steps;
}

// `column:path` differs from get_json_object: a name without quotes has any letter case, and `[*]` always gives an
// array.
std::optional<JsonNode> Follow(JsonNode node, std::span<const PathStep> steps, bool is_colon, bool in_each = false) {
  if (steps.empty()) return node;
  const PathStep& step = steps[0];
  if (node.kind != (step.kind >= PathStep::Kind::kIndex ? Json::kArray : Json::kObject)) return std::nullopt;
  if (step.kind == PathStep::Kind::kIndex) {
    if (step.index >= std::ssize(node.children)) return std::nullopt;
    return Follow(std::move(node.children[step.index]), steps.subspan(1), is_colon, in_each);
  }
  if (step.kind == PathStep::Kind::kEach) {
    JsonNode all{.kind = Json::kArray};
    for (JsonNode& child : node.children) {
      std::optional<JsonNode> found = Follow(std::move(child), steps.subspan(1), is_colon, true);
      if (found || is_colon) all.children.push_back(std::move(found).value_or(JsonNode{.text = "null"}));
    }
    if (is_colon || in_each || all.children.size() > 1) return all;
    if (all.children.empty()) return std::nullopt;
    // Spark leaves a lone match in its quotes.
    JsonNode lone{.kind = Json::kString};
    all.children[0].AppendTo(lone.text, true);
    return lone;
  }
  auto found = std::ranges::find(node.children, step.name, &JsonNode::key);
  if (found == node.children.end() && is_colon && step.kind == PathStep::Kind::kName)
    found = std::ranges::find_if(node.children,
                                 [&](const JsonNode& child) { return EqualsIgnoreCase(child.key, step.name); });
  if (found == node.children.end() || found->kind == Json::kNull) return std::nullopt;
  return Follow(std::move(*found), steps.subspan(1), is_colon, in_each);
}

void WarnOfMalformedPath(const Call& call) {
  const Value& path = call.args[1].value;
  if (call.context == nullptr || !call.args[1].IsConstant() || path.is_null() ||
      ParsePath(path.text()).value_or(std::nullopt))
    return;
  call.context->monitor.Notice(Format(
      "{} is no JSON path such as $.a[0]['b c'], so get_json_object gives NULL for every row.", Quoted(path.text())));
}

template <bool kIsColon>
Result<Value> ExtractPath(In row) {
  const JsonPath& path = *TRY(Compiled(row.Text(1), ParsePath));
  std::optional<JsonNode> node = path ? JsonNode::Parse(row.Text(0)) : std::nullopt;
  if (node) node = Follow(*std::move(node), *path, kIsColon);
  return !node || (kIsColon && node->kind == Json::kNull) ? Value() : node->ToText(!kIsColon);
}

Result<TypedExpr> BindColon(Call& call) {
  if (call.args[0].type.Is(kVariant)) return Apply(call, "variant_get", std::move(call.args));
  TRY(Coerce(call, 0, "string"));
  return Computed(call, kString, ExtractPath<true>);
}

Status SetOption(FromJsonOptions& options, const std::string& name, const std::string& value) {
  if (name == "mode" && (EqualsIgnoreCase(value, "FAILFAST") || EqualsIgnoreCase(value, "PERMISSIVE"))) {
    options.fails = EqualsIgnoreCase(value, "FAILFAST");
  } else if (name == "ignorenullfields") {
    options.omits_nulls = TRY(CastValue(value, kString, kBoolean)).boolean();
  } else if (name == "timezone") {
    options.zone = TRY(TimeZone::Named(value));
  } else if (name == "dateformat" || name == "timestampformat" || name == "timestampntzformat") {
    (name == "dateformat"        ? options.date_pattern
     : name == "timestampformat" ? options.timestamp_pattern
                                 : options.ntz_pattern) = TRY(DatetimePattern::Compile(value));
  } else {
    return Fail("INVALID_OPTIONS",
                "The option {} = {} is not supported. There are mode (PERMISSIVE or FAILFAST), dateFormat, "
                "timestampFormat, timestampNTZFormat, timeZone and ignoreNullFields.",
                Quoted(name), Quoted(value));
  }
  return {};
}

// Leaves `call` with its first argument alone.
Status TakeOptions(FromJsonOptions& options, Call& call, size_t index) {
  options.zone = call.session.zone;
  for (const auto& [name, value] : TRY(OptionsArgument(call, index))) TRY(SetOption(options, name, value));
  call.args.resize(1);
  return {};
}

bool HasTextKeys(const DataType& type) {
  return (!type.Is(kMap) || ElementOf(type).Is(kString)) &&
         std::ranges::all_of(type.children(), HasTextKeys, &Field::type);
}

Result<TypedExpr> BindFromJson(Call& call) {
  const DataType type = TRY(SchemaArgument(call, 1));
  if (!type.IsNested() && !type.Is(kVariant))
    return Fail("DATATYPE_MISMATCH.INVALID_JSON_SCHEMA",
                "The schema of from_json must be a STRUCT, ARRAY, MAP or VARIANT.");
  if (!HasTextKeys(type))
    return Fail("DATATYPE_MISMATCH.INVALID_JSON_MAP_KEY_TYPE", "The keys of a MAP in JSON must be STRING.");
  FromJsonOptions options;
  TRY(TakeOptions(options, call, 2));
  return Folded(NativeArrays(type, std::move(call.args), [type, options](std::span<const ArrayPtr> args, int64_t) {
    return FromJson(*args[0], type, options);
  }));
}

void AppendJson(const Value& value, const DataType& type, const FromJsonOptions& options, std::string& out) {
  if (!value.is_null() && type.IsDatetime()) {
    const int64_t micros = value.integer() * (type.Is(kDate) ? kMicrosPerDay : 1);
    return AppendJsonString(options.PatternFor(type)->Print(micros, type.Is(kTimestamp) ? options.zone : TimeZone()),
                            out);
  }
  if (value.is_null() || !type.IsNested()) return AppendValueJson(value, type, options.zone, out);
  const Value::Items& items = value.items();
  const Schema& children = type.children();
  out += type.Is(kArray) ? '[' : '{';
  const size_t start = out.size();
  for (size_t i = 0; i < items.size(); ++i) {
    if (type.Is(kStruct) && items[i].is_null() && options.omits_nulls) continue;
    if (out.size() > start) out += ',';
    if (!type.Is(kArray)) {
      AppendJsonString(type.Is(kMap) ? ValueToText(items[i++], children[0].type, options.zone) : children[i].name, out);
      out += ':';
    }
    AppendJson(items[i], children[i % children.size()].type, options, out);
  }
  out += type.Is(kArray) ? ']' : '}';
}

Result<TypedExpr> BindToJson(Call& call) {
  if (!call.args[0].type.IsNested() && !call.args[0].type.Is(kVariant))
    return Fail("DATATYPE_MISMATCH.INVALID_JSON_SCHEMA",
                "to_json takes a STRUCT, ARRAY, MAP or VARIANT, and this is {}.", call.args[0].type.ToSql());
  FromJsonOptions options;
  TRY(SetOption(options, "dateformat", "yyyy-MM-dd"));
  TRY(SetOption(options, "timestampformat", "yyyy-MM-dd'T'HH:mm:ss.SSSXXX"));
  TRY(SetOption(options, "timestampntzformat", "yyyy-MM-dd'T'HH:mm:ss.SSS"));
  TRY(TakeOptions(options, call, 1));
  return Computed(call, kString, [options](In row) -> std::string_view {
    std::string& out = row.Scratch();
    AppendJson(row[0], row.type(0), options, out);
    return out;
  });
}

DataType Merged(const DataType& left, const DataType& right);

// In the order of their names, each once.
DataType StructOf(const Schema& fields) {
  std::map<std::string, DataType> by_name;
  for (const Field& field : fields) by_name[field.name] = Merged(by_name[field.name], field.type);
  Schema sorted;
  for (const auto& [name, type] : by_name) sorted.push_back({name, type});
  return DataType::Struct(std::move(sorted));
}

DataType Merged(const DataType& left, const DataType& right) {
  if (left.Is(kArray) && right.Is(kArray)) return DataType::Array(Merged(ElementOf(left), ElementOf(right)));
  if (left.Is(kStruct) && right.Is(kStruct)) {
    Schema fields = left.children();
    fields.append_range(right.children());
    return StructOf(fields);
  }
  return left.Is(kString) || right.Is(kString) ? kString : CommonType(left, right).value_or(kString);
}

DataType InferType(const JsonNode& node) {
  const auto digits = static_cast<int>(std::ranges::count_if(node.text, IsDigit));
  Schema fields;
  DataType element;
  switch (node.kind) {
    case Json::kNull: return kNull;
    case Json::kBoolean: return kBoolean;
    case Json::kInteger:
      return CastText(node.text, kLong, {})   ? kLong
             : digits <= kMaxDecimalPrecision ? DataType::Decimal(digits, 0)
                                              : kDouble;
    case Json::kReal: return kDouble;
    case Json::kString: return node.text.empty() ? kNull : kString;
    case Json::kArray:
      for (const JsonNode& child : node.children) element = Merged(element, InferType(child));
      return DataType::Array(element);
    default:
      for (const JsonNode& child : node.children) fields.push_back({child.key, InferType(child)});
      return StructOf(fields);
  }
}

DataType WithTextForVoid(const DataType& type) {
  Schema children = type.children();
  for (Field& child : children) child.type = WithTextForVoid(child.type);
  return type.Is(kNull) ? kString : type.IsNested() ? type.WithChildren(std::move(children)) : type;
}

Result<std::string> SchemaOfJson(In row) {
  if (const std::optional<JsonNode> node = JsonNode::Parse(row.Text(0)))
    return WithTextForVoid(InferType(*node)).ToSql();
  return Fail("MALFORMED_RECORD_IN_PARSING.WITHOUT_SUGGESTION", "{} is not JSON.", Quoted(row.Text(0)));
}

Value ArrayLength(In row) {
  const std::optional<JsonNode> node = JsonNode::Parse(row.Text(0));
  return node && node->kind == Json::kArray ? std::ssize(node->children) : Value();
}

Value ObjectKeys(In row) {
  const std::optional<JsonNode> node = JsonNode::Parse(row.Text(0));
  if (!node || node->kind != Json::kObject) return {};
  Value::Items keys;
  for (const JsonNode& child : node->children) keys.emplace_back(child.key);
  return Value(std::move(keys));
}

Value::Items JsonTuple(In row) {
  const std::optional<JsonNode> node = row.IsNull(0) ? std::nullopt : JsonNode::Parse(row.Text(0));
  Value::Items fields(row.size() - 1);
  for (size_t i = 1; node && node->kind == Json::kObject && i < row.size(); ++i) {
    for (const JsonNode& child : node->children) {
      if (!row.IsNull(i) && child.key == row.Text(i) && child.kind != Json::kNull) fields[i - 1] = child.ToText(true);
    }
  }
  return {Value(std::move(fields))};
}

Result<TypedExpr> BindGetJsonObject(Call& call) {
  WarnOfMalformedPath(call);
  return Computed(call, kString, ExtractPath<false>);
}

constexpr auto kFunctions = std::to_array<Function>({
    {"get_json_object", "string string", BindGetJsonObject},
    {":", "any string", BindColon},
    {"from_json", "string constant map<string,string>?", BindFromJson},
    {"to_json", "any map<string,string>?", BindToJson},
    {"schema_of_json", "constant -> string", Each<SchemaOfJson>()},
    {"json_array_length", "string -> int", Each<ArrayLength>()},
    {"json_object_keys", "string -> array<string>", Each<ObjectKeys>()},
});

}  // namespace

Functions JsonFunctions() { return kFunctions; }

Result<JsonPath> ParseJsonPath(std::string_view text) { return ParsePath(text); }

Result<TypedExpr> BindJsonTuple(Call& call) {
  Schema columns;
  for (size_t i = 1; i < call.args.size(); ++i) columns.push_back({Format("c{}", i - 1), kString});
  return Computed(call, DataType::Array(DataType::Struct(std::move(columns))), JsonTuple, kTakesNulls);
}

}  // namespace lakeload
