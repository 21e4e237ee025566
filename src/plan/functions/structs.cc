#include <arrow/array/array_nested.h>

// Structs, maps, and access to the parts of nested values.

#include <algorithm>
#include <array>
#include <set>

#include "base/text.h"
#include "plan/functions/definition.h"
#include "types/text/value_text.h"

namespace lakeload {
namespace {

using enum TypeKind;

Result<TypedExpr> BindStruct(Call& call) {
  Schema fields;
  std::vector<std::string> slots;
  for (size_t i = 0; i < call.args.size(); ++i) {
    fields.push_back({call.arg_names[i].empty() ? Format("col{}", i + 1) : call.arg_names[i], call.args[i].type});
    slots.push_back(Format("f{0}: ${0}", i));
  }
  const DataType type = DataType::Struct(std::move(fields));
  if (AllConstant(call)) return Computed(call, type, [](In row) { return row.All(); }, kTakesNulls);
  return Form(type, "{" + Join(slots, ", ") + "}", std::move(call.args));
}

Result<TypedExpr> BindNamedStruct(Call& call) {
  if (call.args.size() % 2 != 0) return WrongCount(call, "even");
  Call values{.name = call.name, .session = call.session};
  for (size_t i = 0; i < call.args.size(); i += 2) {
    if (!call.args[i].type.Is(kString) || call.args[i].value.is_null()) {
      return Fail("DATATYPE_MISMATCH.CREATE_NAMED_STRUCT_WITHOUT_FOLDABLE_STRING",
                  "Argument {} of named_struct is a field's name, and must be a constant STRING.", i + 1);
    }
    values.arg_names.push_back(call.args[i].value.text());
    values.args.push_back(std::move(call.args[i + 1]));
  }
  return BindStruct(values);
}

Result<size_t> FieldIndex(const DataType& type, const std::string& name) {
  const std::vector<std::string> names = FieldNames(type.children());
  const auto count =
      std::ranges::count_if(names, [&](const std::string& other) { return EqualsIgnoreCase(other, name); });
  if (count > 1) return Fail("AMBIGUOUS_REFERENCE_TO_FIELDS", "{} fields are named {}.", count, QuoteName(name));
  if (count == 1) return *FindField(type.children(), name);
  const std::string help = Suggestion(name, names);
  return Fail("FIELD_NOT_FOUND", "There is no field {}.{}", QuoteName(name),
              help.empty() ? " The fields are " + Join(names, ", ") + "." : help);
}

Result<TypedExpr> BindStructField(Call& call) {
  if (!call.args[1].type.Is(kString) || call.args[1].value.is_null())
    return Fail("INVALID_EXTRACT_FIELD_TYPE", "A field's name must be a constant STRING.");
  const bool in_array = call.args[0].type.Is(kArray);
  const DataType parent = in_array ? ElementOf(call.args[0].type) : call.args[0].type;
  const size_t index = TRY(FieldIndex(parent, call.args[1].value.text()));
  const DataType& type = parent.children()[index].type;
  call.args.pop_back();
  if (in_array)
    return Form(DataType::Array(type), Format("list_transform($0, lambda x: x['f{}'])", index), std::move(call.args));
  if (AllConstant(call)) return Computed(call, type, [index](In row) { return row.Items(0)[index]; });
  TypedExpr field = Form(type, Format("struct_extract($0, 'f{}')", index), std::move(call.args));
  // For a projector, which thereby takes a column's field without a copy.
  field.native = std::make_shared<const ArrayFunction>([index](std::span<const ArrayPtr> args, int64_t) {
    return FromArrow(arrow::StructArray(args[0]->data()).GetFlattenedField(static_cast<int>(index)));
  });
  return field;
}

Status CoerceKey(Call& call) {
  const DataType map = call.args[0].type;
  const DataType& given = call.args[1].type;
  const std::optional<DataType> key = CommonType(ElementOf(map), given);
  if (!key || (key->Is(kString) != ElementOf(map).Is(kString) && !ElementOf(map).Is(kNull)))
    return Fail("DATATYPE_MISMATCH.MAP_FUNCTION_DIFF_TYPES", "The map's keys are {}, and this is {}.",
                ElementOf(map).ToSql(), given.ToSql());
  TRY(CastArgument(call, 0, DataType::Map(*key, map.children()[1].type)));
  return CastArgument(call, 1, *key);
}

std::optional<Value> Lookup(In row) {
  const Value map = row[0];
  const Value key = row[1];
  for (size_t i = 0; i < map.items().size(); i += 2) {
    if (map.items()[i] == key) return map.items()[i + 1];
  }
  return std::nullopt;
}

Result<TypedExpr> BindMapValue(Call& call) {
  TRY(CoerceKey(call));
  return Computed(call, call.args[0].type.children()[1].type, Lookup);
}

Result<TypedExpr> BindArrayElement(Call& call) {
  const bool from_one = call.name.ends_with("element_at");
  call.name = call.name == "get" ? "try_get" : call.name;
  return Computed(call, ElementOf(call.args[0].type), [=](In row) -> Result<Value> {
    const Value array = row[0];
    const int64_t size = std::ssize(array.items());
    const int64_t given = row.Int(1);
    if (from_one && given == 0)
      return Fail({"INVALID_INDEX_OF_ZERO", ErrorKind::kMisuse}, "element_at counts from 1, or back from -1.");
    const int64_t index = !from_one ? given : given > 0 ? given - 1 : size + given;
    if (index >= 0 && index < size) return array.items()[index];
    return Fail(from_one ? "INVALID_ARRAY_INDEX_IN_ELEMENT_AT" : "INVALID_ARRAY_INDEX",
                "The index {} is outside an array of {} elements. Use {} to get NULL instead.", given, size,
                from_one ? "try_element_at" : "get");
  });
}

Result<TypedExpr> BindAccess(Call& call) {
  const DataType parent = call.args[0].type;
  if (parent.Is(kMap)) return BindMapValue(call);
  if (parent.Is(kStruct) || (parent.Is(kArray) && ElementOf(parent).Is(kStruct) && call.args[1].type.Is(kString)))
    return BindStructField(call);
  if (!parent.Is(kArray)) {
    return Fail("INVALID_EXTRACT_BASE_FIELD_TYPE", "Only a STRUCT, ARRAY or MAP has parts, and this is {}.{}",
                parent.ToSql(), parent.Is(kString) ? " To read JSON text, write column:field." : "");
  }
  TRY(Coerce(call, 1, "integral"));
  return BindArrayElement(call);
}

Result<TypedExpr> BindElementAt(Call& call) {
  if (call.args[0].type.Is(kMap)) return BindMapValue(call);
  TRY(Coerce(call, 0, "array"));
  TRY(Coerce(call, 1, "int"));
  return BindArrayElement(call);
}

Result<DataType> MapType(const DataType& key, const DataType& value) {
  if (IsOrdered(key)) return DataType::Map(key, value);
  return Fail("DATATYPE_MISMATCH.INVALID_MAP_KEY_TYPE", "A map's key cannot be or hold a map.");
}

Result<TypedExpr> BindMap(Call& call) {
  if (call.args.size() % 2 != 0) return WrongCount(call, "even");
  const DataType key = TRY(Unify(call, 0, 2));
  return Computed(
      call, TRY(MapType(key, TRY(Unify(call, 1, 2)))), [](In row) { return MakeMap(row.All(), row); }, kTakesNulls);
}

Result<TypedExpr> BindMapFromArrays(Call& call) {
  return Computed(
      call, TRY(MapType(ElementOf(call.args[0].type), ElementOf(call.args[1].type))), [](In row) -> Result<Value> {
        const Value::Items keys = row.Items(0);
        const Value::Items values = row.Items(1);
        if (keys.size() != values.size())
          return Fail("MAP_ARRAYS_DIFFER_IN_LENGTH", "There are {} keys for {} values.", keys.size(), values.size());
        Value::Items items;
        for (size_t i = 0; i < keys.size(); ++i) items.insert(items.end(), {keys[i], values[i]});
        return MakeMap(std::move(items), row);
      });
}

Result<Value> JoinEntries(const Value::Items& parts, In row) {
  Value::Items items;
  for (const Value& part : parts) {
    if (part.is_null()) return Value();
    items.append_range(part.items());
  }
  return MakeMap(std::move(items), row);
}

Result<TypedExpr> BindMapFromEntries(Call& call) {
  const DataType entry = ElementOf(call.args[0].type);
  if (!entry.Is(kStruct) || entry.children().size() != 2)
    return WrongType(call, 0, "an ARRAY of STRUCTs of two fields");
  return Computed(call, TRY(MapType(entry.children()[0].type, entry.children()[1].type)),
                  [](In row) { return JoinEntries(row.Items(0), row); });
}

Result<TypedExpr> BindMapConcat(Call& call) {
  const DataType type = call.args.empty() ? DataType::Map(kString, kString) : TRY(Unify(call));
  return Computed(call, type, [](In row) { return JoinEntries(row.All(), row); });
}

Result<TypedExpr> BindMapSide(Call& call) {
  const size_t side = call.name == "map_keys" ? 0 : 1;
  return Computed(call, DataType::Array(call.args[0].type.children()[side].type), [side](In row) {
    const Value map = row[0];
    Value::Items items;
    for (size_t i = side; i < map.items().size(); i += 2) items.push_back(map.items()[i]);
    return items;
  });
}

Result<TypedExpr> BindMapEntries(Call& call) {
  const DataType type = DataType::Array(DataType::Struct(call.args[0].type.children()));
  return Form(type, "$0", std::move(call.args));
}

Result<TypedExpr> BindContainsKey(Call& call) {
  TRY(CoerceKey(call));
  return Computed(call, kBoolean, [](In row) { return Lookup(row).has_value(); });
}

constexpr auto kFunctions = std::to_array<Function>({
    {"struct", "any any*", BindStruct},
    {"named_struct", "any any any*", BindNamedStruct},
    {". []", "any any", BindAccess},
    {"element_at try_element_at", "any any", BindElementAt},
    {"get", "array int", BindArrayElement},
    {"map", "any*", BindMap},
    {"map_from_arrays", "array array", BindMapFromArrays},
    {"map_from_entries", "array", BindMapFromEntries},
    {"map_concat", "map*", BindMapConcat},
    {"map_keys map_values", "map", BindMapSide},
    {"map_entries", "map", BindMapEntries},
    {"map_contains_key", "map any", BindContainsKey},
});

}  // namespace

Functions StructFunctions() { return kFunctions; }

Result<Value> MakeMap(Value::Items items, In row) {
  std::set<Value> keys;
  for (size_t i = 0; i < items.size(); i += 2) {
    if (items[i].is_null()) return Fail("NULL_MAP_KEY", "A map's key cannot be NULL.");
    if (!keys.insert(items[i]).second) {
      return Fail("DUPLICATED_MAP_KEY", "The key {} comes twice in a map.",
                  Quoted(ValueToText(items[i], ElementOf(row.result()), row.zone())));
    }
  }
  return Value(std::move(items));
}

}  // namespace lakeload
