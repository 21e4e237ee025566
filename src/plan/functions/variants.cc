// The functions of VARIANT.
#include <algorithm>
#include <map>

#include "base/text.h"
#include "delta/schema/schema_json.h"
#include "formats/json/variant.h"
#include "plan/coercion.h"
#include "plan/functions/definition.h"
#include "plan/functions/json_path.h"
#include "sql/parser.h"
#include "types/cast.h"
#include "types/variant/convert.h"

namespace lakeload {
namespace {

using enum TypeKind;

Result<Value> Get(In row, bool is_try) {
  const JsonPath& path = *TRY(Compiled(row.Text(1), ParseJsonPath));
  if (!path || std::ranges::contains(*path, PathStep::Kind::kEach, &PathStep::kind)) {
    return Fail({"INVALID_VARIANT_GET_PATH", ErrorKind::kMisuse},
                "{} is no path into a VARIANT, such as $.items[0]['unit price']. For all of an array's elements, use "
                "variant_explode, or cast it to an ARRAY.",
                Quoted(row.Text(1)));
  }
  VariantView view(row.Text(0));
  for (const PathStep& step : *path) {
    std::optional<VariantView> next;
    if (step.kind != PathStep::Kind::kIndex) {
      next = view.Find(step.name);
    } else if (view.is_array() && std::cmp_less(step.index, view.size())) {
      next = view.At(step.index);
    }
    if (!next) return Value();
    view = *next;
  }
  return FromVariant(view, row.result(), row.zone(), is_try);
}

Result<TypedExpr> BindGet(Call& call) {
  DataType type = kVariant;
  if (call.args.size() == 3) {
    if (call.args[2].value.is_null()) return WrongType(call, 2, "a type such as 'int'");
    type = TRY(ParseDataType(call.args[2].value.text()));
    if (!CanCast(kVariant, type))
      return Fail("DATATYPE_MISMATCH.CAST_WITHOUT_SUGGESTION", "VARIANT cannot be cast to {}.", type.ToSql());
    call.args.pop_back();
  }
  return Computed(call, type, [is_try = call.name.starts_with("try_")](In row) { return Get(row, is_try); });
}

Result<TypedExpr> BindToObject(Call& call) {
  const DataType& type = call.args[0].type;
  if (!type.IsNested() || !FitsVariant(type, /*may_be_object=*/true)) {
    return Fail("DATATYPE_MISMATCH.CAST_WITHOUT_SUGGESTION",
                "to_variant_object takes a STRUCT, an ARRAY or a MAP with STRING keys, without intervals. This is {}.",
                type.ToSql());
  }
  return Computed(call, kVariant, [](In row) { return ToVariant(row[0], row.type(0)); });
}

// The narrowest type that holds both, or VARIANT.
DataType Merged(const DataType& left, const DataType& right) {
  if (left.Is(kArray) && right.Is(kArray)) return DataType::Array(Merged(ElementOf(left), ElementOf(right)));
  if (left.Is(kStruct) && right.Is(kStruct)) {
    std::map<std::string, DataType> by_name;
    for (const Field& field : left.children()) by_name[field.name] = field.type;
    for (const Field& field : right.children()) by_name[field.name] = Merged(by_name[field.name], field.type);
    Schema fields;
    for (const auto& [name, type] : by_name) fields.push_back({name, type});
    return DataType::Struct(std::move(fields));
  }
  if (left == right || right.Is(kNull)) return left;
  if (left.Is(kNull)) return right;
  return left.Is(kString) || right.Is(kString) ? kVariant : CommonType(left, right).value_or(kVariant);
}

DataType TypeOf(const VariantView& view) {
  if (!view.is_nested()) return view.ToScalar().type;
  Schema fields;
  DataType element;
  for (size_t i = 0, count = view.size(); i < count; ++i) {
    if (view.is_array()) element = Merged(element, TypeOf(view.At(i)));
    if (view.is_object()) fields.push_back({std::string(view.NameAt(i)), TypeOf(view.At(i))});
  }
  return view.is_array() ? DataType::Array(element) : DataType::Struct(std::move(fields));
}

std::string Spelled(const DataType& type) {
  if (type.Is(kArray)) return "ARRAY<" + Spelled(ElementOf(type)) + ">";
  if (!type.Is(kStruct)) return type.ToSql();
  std::vector<std::string> fields;
  for (const Field& field : type.children()) fields.push_back(QuoteName(field.name) + ": " + Spelled(field.type));
  return "OBJECT<" + Join(fields, ", ") + ">";
}

// Rows have few distinct types, so the query collects those, as Delta spells them, and they are merged at the end.
Result<TypedExpr> BindSchemaOfAll(Call& call) {
  const TypedExpr each =
      Computed(call, kString, [](In row) { return SchemaToJson({{"value", TypeOf(VariantView(row.Text(0)))}}); });
  call.args = {TRY(Apply(call, "collect_set", {each}))};
  return Computed(call, kString, [](In row) -> Result<std::string> {
    DataType all;
    for (const Value& json : row.Items(0)) all = Merged(all, TRY(SchemaFromJson(json.text()))[0].type);
    return Spelled(all);
  });
}

Value::Items Exploded(In row) {
  const VariantView view(row.Text(0));
  Value::Items rows;
  for (size_t i = 0, count = view.is_nested() ? view.size() : 0; i < count; ++i) {
    const Value key = view.is_object() ? view.NameAt(i) : Value();
    rows.emplace_back(Value::Items{static_cast<int64_t>(i), key, Detached(view.At(i))});
  }
  return rows;
}

constexpr auto kFunctions = std::to_array<Function>({
    {"parse_json try_parse_json", "string -> variant", [](In row) { return JsonToVariant(row.Text(0)); }},
    {"variant_get try_variant_get", "variant string constant?", BindGet},
    {"to_variant_object", "any", BindToObject},
    {"is_variant_null", "variant -> boolean",
     [](In row) { return !row.IsNull(0) && VariantView(row.Text(0)).is_null(); }, kTakesNulls},
    {"schema_of_variant", "variant -> string", [](In row) { return Spelled(TypeOf(VariantView(row.Text(0)))); }},
});

constexpr auto kAggregates = std::to_array<Function>({
    {"schema_of_variant_agg", "variant", BindSchemaOfAll},
});

constexpr auto kGenerators = std::to_array<Function>({
    {"variant_explode variant_explode_outer", "variant -> array<struct<pos:int,key:string,value:variant>>",
     Each<Exploded>()},
});

}  // namespace

Functions VariantFunctions() { return kFunctions; }
Functions VariantAggregates() { return kAggregates; }
Functions VariantGenerators() { return kGenerators; }

}  // namespace lakeload
