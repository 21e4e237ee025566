// Functions that take a lambda, and generators.

#include <algorithm>
#include <array>

#include "plan/functions/definition.h"

namespace lakeload {
namespace {

using enum TypeKind;

TypedExpr FieldOf(const TypedExpr& parent, size_t index) {
  return Form(parent.type.children()[index].type, Format("struct_extract($0, 'f{}')", index), {parent});
}

void Substitute(TypedExpr& expr, std::span<const ColumnId> parameters, const TypedExprs& values) {
  const auto found = std::ranges::find(parameters, expr.column);
  if (expr.kind == TypedKind::kColumn && found != parameters.end()) {
    expr = values[found - parameters.begin()];
    return;
  }
  for (TypedExpr& arg : expr.args) Substitute(arg, parameters, values);
}

// DuckDB's lambda takes one element, so the user's several parameters become the fields of a struct.
Result<TypedExpr> LambdaOfFields(Call& call, size_t index, const DataType& element) {
  std::vector<DataType> types;
  for (const Field& field : element.children()) types.push_back(field.type);
  TypedExpr lambda = TRY(call.bind_lambda(index, std::move(types)));
  TypedExprs fields;
  for (size_t i = 0; i < lambda.parameters.size(); ++i)
    fields.push_back(FieldOf(ColumnRef(lambda.parameters[0], element), i));
  Substitute(lambda.args[0], lambda.parameters, fields);
  lambda.parameters.resize(1);
  return lambda;
}

TypedExpr Transformed(TypedExpr list, TypedExpr lambda) {
  const DataType type = DataType::Array(lambda.type);
  return Form(type, "list_transform($0, $1)", {std::move(list), std::move(lambda)});
}

// The results of the lambda, which is the last argument, for each struct of `list`.
Result<TypedExpr> OverFields(Call& call, TypedExpr list) {
  TypedExpr lambda = TRY(LambdaOfFields(call, call.args.size() - 1, ElementOf(list.type)));
  return Transformed(std::move(list), std::move(lambda));
}

// The results of the lambda for each element, perhaps with its index, or for each key and value.
Result<TypedExpr> Results(Call& call) {
  const TypedExpr& input = call.args[0];
  if (input.type.Is(kMap)) return OverFields(call, TRY(Apply(call, "map_entries", {input})));
  const DataType& element = ElementOf(input.type);
  if (call.args[1].parameters.size() != 2 || call.name == "exists" || call.name == "forall") {
    TypedExpr lambda = TRY(call.bind_lambda(1, {element}));
    return Transformed(input, std::move(lambda));
  }
  const DataType indexed = DataType::Array(DataType::Struct({{"element", element}, {"index", kInt}}));
  return OverFields(call, Form(indexed, "list_transform($0, lambda x, i: {f0: x, f1: i - 1})", {input}));
}

Result<TypedExpr> Verdicts(Call& call) {
  TypedExpr results = TRY(Results(call));
  call.args[1].type = ElementOf(results.type);
  if (!call.args[1].type.Is(kBoolean) && !call.args[1].type.Is(kNull))
    return WrongType(call, 1, "a lambda that gives BOOLEAN");
  return Cast(std::move(results), DataType::Array(kBoolean), {});
}

Result<TypedExpr> BindFilter(Call& call) {
  TypedExpr verdicts = TRY(Verdicts(call));
  const DataType type = call.args[0].type;
  if (type.Is(kArray) && call.args[1].parameters.size() == 1 && verdicts.form.starts_with("list_transform"))
    return Form(type, "list_filter($0, $1)", std::move(verdicts.args));
  call.args[1] = std::move(verdicts);
  return Computed(call, type, [width = type.children().size()](In row) {
    const Value::Items items = row.Items(0);
    const Value::Items keeps = row.Items(1);
    Value::Items kept;
    for (size_t i = 0; i < items.size() && i / width < keeps.size(); ++i) {
      if (keeps[i / width] == Value(true)) kept.push_back(items[i]);
    }
    return kept;
  });
}

Result<TypedExpr> BindQuantifier(Call& call) {
  const bool decisive = call.name == "exists";
  TypedExpr verdicts = TRY(Verdicts(call));
  const TypedExpr found = TRY(Apply(call, "array_contains", {std::move(verdicts), Constant(decisive, kBoolean)}));
  return decisive ? found : Apply(call, "not", {found});
}

Result<TypedExpr> BindTransformMap(Call& call) {
  const bool of_keys = call.name == "transform_keys";
  const TypedExpr results = TRY(Results(call));
  const TypedExpr others = TRY(Apply(call, of_keys ? "map_values" : "map_keys", {call.args[0]}));
  return Apply(call, "map_from_arrays", {of_keys ? results : others, of_keys ? others : results});
}

Result<TypedExpr> BindMapZip(Call& call) {
  TypedExprs keys;
  for (size_t i = 0; i < 2; ++i) keys.push_back(TRY(Apply(call, "map_keys", {call.args[i]})));
  const TypedExpr all_keys = TRY(Apply(call, "array_union", keys));
  Schema fields = {{"key", ElementOf(all_keys.type)}};
  TypedExprs args = {all_keys};
  for (size_t i = 0; i < 2; ++i) {
    fields.push_back(call.args[i].type.children()[1]);
    args.push_back(TRY(Cast(call.args[i], DataType::Map(fields[0].type, fields.back().type), call.session.zone)));
  }
  const auto line_up = [](In row) {
    std::map<Value, Value::Items> by_key;
    for (size_t side = 1; side <= 2; ++side) {
      const Value::Items map = row.Items(side);
      for (size_t i = 0; i < map.size(); i += 2)
        by_key.try_emplace(map[i], Value::Items{map[i], {}, {}}).first->second[side] = map[i + 1];
    }
    Value::Items entries;
    for (const Value& key : row.Items(0)) entries.emplace_back(by_key[key]);
    return entries;
  };
  const TypedExpr values =
      TRY(OverFields(call, RowByRow(DataType::Array(DataType::Struct(fields)), args, {}, {}, Writing(line_up))));
  return Apply(call, "map_from_arrays", {all_keys, values});
}

// DuckDB folds only a list whose elements have the result's type, so both become a struct of a total and an element.
Result<TypedExpr> BindAggregate(Call& call) {
  const DataType total = call.args[1].type;
  const DataType pair = DataType::Struct({{"total", total}, {"element", ElementOf(call.args[0].type)}});
  TypedExpr merge = TRY(call.bind_lambda(2, {total, pair.children()[1].type}));
  if (CommonType(total, merge.type) != total || (merge.type != total && !total.IsNested())) {
    call.args[2].type = merge.type;
    return WrongType(call, 2, Format("a lambda that gives {}, as the start value is", total.ToSql()));
  }
  TypedExpr& body = merge.args[0];
  Substitute(body, merge.parameters,
             {FieldOf(ColumnRef(merge.parameters[0], pair), 0), FieldOf(ColumnRef(merge.parameters[1], pair), 1)});
  const auto as_pair = [&](TypedExpr value) { return Form(pair, "{f0: $0, f1: NULL}", {std::move(value)}); };
  body = as_pair(TRY(Cast(body, total, call.session.zone)));
  const TypedExpr elements =
      Form(DataType::Array(pair), "list_transform($0, lambda x: {f0: NULL, f1: x})", {call.args[0]});
  TypedExpr result =
      FieldOf(Form(pair, "list_reduce(list_concat([$0], $1), $2)", {as_pair(call.args[1]), elements, merge}), 0);
  if (call.args.size() == 4) {
    const TypedExpr finish = TRY(call.bind_lambda(3, {total}));
    result = Form(finish.type, "list_transform([$0], $1)[1]", {result, finish});
  }
  return Form(result.type, "CASE WHEN $0 IS NOT NULL THEN $1 END", {call.args[0], result});
}

Result<TypedExpr> BindExplode(Call& call) {
  const bool is_map = call.args[0].type.Is(kMap);
  if (!is_map && !call.args[0].type.Is(kArray)) return WrongType(call, 0, "an ARRAY or a MAP");
  Schema columns = call.args[0].type.children();
  if (!is_map) columns[0].name = "col";
  std::string form = is_map ? "$0" : "list_transform($0, lambda x: {f0: x})";
  if (call.name.starts_with("pos")) {
    columns.insert(columns.begin(), {"pos", kInt});
    form = is_map ? "list_transform($0, lambda x, i: {f0: i - 1, f1: x['f0'], f2: x['f1']})"
                  : "list_transform($0, lambda x, i: {f0: i - 1, f1: x})";
  }
  return Form(DataType::Array(DataType::Struct(std::move(columns))), std::move(form), std::move(call.args));
}

Result<TypedExpr> BindInline(Call& call) {
  if (!ElementOf(call.args[0].type).Is(kStruct)) return WrongType(call, 0, "an ARRAY of STRUCTs");
  return std::move(call.args[0]);
}

Result<TypedExpr> BindStack(Call& call) {
  const Value count = TRY(ConstantArgument(call, 0));
  if (count < Value(1) || count.integer() > static_cast<int64_t>(kMaxColumns))
    return Fail("DATATYPE_MISMATCH.VALUE_OUT_OF_RANGE", "stack makes 1 to {} rows.", kMaxColumns);
  const auto width = static_cast<size_t>((std::ssize(call.args) - 2 + count.integer()) / count.integer());
  call.args.resize((width * count.integer()) + 1);
  TypedExprs rows;
  for (size_t first = 1; first < call.args.size(); first += width) {
    Call fields{.name = "struct", .session = call.session};
    for (size_t i = 0; i < width; ++i) {
      fields.args.push_back(call.args[first + i]);
      fields.arg_names.push_back(Format("col{}", i));
    }
    rows.push_back(TRY(BindFunction(std::move(fields))));
  }
  return Apply(call, "array", std::move(rows));
}

Result<TypedExpr> BindZipWith(Call& call) {
  const TypedExprs arrays = {call.args[0], call.args[1]};
  return OverFields(call, TRY(Apply(call, "arrays_zip", arrays)));
}

constexpr auto kFunctions = std::to_array<Function>({
    {"transform", "array lambda", Results},
    {"filter", "array lambda", BindFilter},
    {"exists forall", "array lambda", BindQuantifier},
    {"aggregate reduce", "array any lambda lambda?", BindAggregate},
    {"zip_with", "array array lambda", BindZipWith},
    {"map_filter", "map lambda", BindFilter},
    {"transform_keys transform_values", "map lambda", BindTransformMap},
    {"map_zip_with", "map map lambda", BindMapZip},
});

constexpr auto kGenerators = std::to_array<Function>({
    {"explode explode_outer posexplode posexplode_outer", "any", BindExplode},
    {"inline inline_outer", "array", BindInline},
    {"stack", "int any any*", BindStack},
    {"json_tuple", "string string string*", BindJsonTuple},
});

}  // namespace

Functions LambdaFunctions() { return kFunctions; }
Functions GeneratorFunctions() { return kGenerators; }

}  // namespace lakeload
