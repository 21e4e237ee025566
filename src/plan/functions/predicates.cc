// Comparisons, logic and conditionals.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "base/text.h"
#include "plan/functions/definition.h"

namespace lakeload {
namespace {

using enum TypeKind;

// Our own code folds constants, and DuckDB computes the rest.
template <typename Compute>
TypedExpr Predicate(Call& call, std::string form, Compute compute, RowRules rules = {}) {
  // DuckDB has another order for the NULLs within a value.
  const bool compares_nested = call.args.size() > 1 && call.args[0].type.IsNested();
  if (AllConstant(call) || compares_nested) return Computed(call, kBoolean, std::move(compute), rules);
  return Form(kBoolean, std::move(form), std::move(call.args), call.name);
}

std::string Slots(size_t first, size_t end, std::string_view separator) {
  std::vector<std::string> slots;
  for (size_t i = first; i < end; ++i) slots.push_back(Format("${}", i));
  return Join(slots, separator);
}

// Structs compare field by field, whatever the fields are called.
DataType WithNamesOf(const DataType& model, const DataType& type) {
  if (model.kind() != type.kind() || !type.IsNested() || model.children().size() != type.children().size()) return type;
  Schema children = model.children();
  for (size_t i = 0; i < children.size(); ++i)
    children[i].type = WithNamesOf(children[i].type, type.children()[i].type);
  return type.WithChildren(std::move(children));
}

Status MakeComparable(Call& call) {
  for (size_t i = 1; i < call.args.size(); ++i)
    TRY(CastArgument(call, i, WithNamesOf(call.args[0].type, call.args[i].type)));
  // A whole number that fits the other side's DECIMAL spares a cast of that side.
  for (size_t i = 0; i < 2; ++i) {
    const DataType& other = call.args[1 - i].type;
    if (!call.args[i].IsConstant() || !call.args[i].type.IsIntegral() || !other.Is(kDecimal)) continue;
    if (TypedExpr cast = TRY(Cast(call.args[i], other, {})); cast.IsConstant()) call.args[i] = std::move(cast);
  }
  Result<DataType> type = Unify(call);
  if (type) return Coerce(call, 0, "ordered");
  if (call.name != "in") type.error().error_class = "DATATYPE_MISMATCH.BINARY_OP_DIFF_TYPES";
  return Failure(type.error());
}

Result<TypedExpr> BindComparison(Call& call) {
  TRY(MakeComparable(call));
  return Predicate(call, Format("$0 {} $1", call.name), [name = call.name](In row) {
    const std::weak_ordering order = row[0] <=> row[1];
    return name.contains(std::is_lt(order) ? '<' : std::is_gt(order) ? '>' : '=');
  });
}

Result<TypedExpr> BindSameAs(Call& call) {
  call.name = "<=>";
  TRY(MakeComparable(call));
  return Predicate(call, "$0 IS NOT DISTINCT FROM $1", [](In row) { return row[0] == row[1]; }, kTakesNulls);
}

Result<TypedExpr> BindBetween(Call& call) {
  TypedExpr above = TRY(Apply(call, ">=", {call.args[0], call.args[1]}));
  // A return from inside a braced list would leak the elements before it.
  TypedExpr below = TRY(Apply(call, "<=", {call.args[0], call.args[2]}));
  return Apply(call, "and", {std::move(above), std::move(below)});
}

std::optional<bool> IsIn(In row) {
  if (row.IsNull(0)) return std::nullopt;
  const Value::Items all = row.All();
  if (std::ranges::contains(all.begin() + 1, all.end(), all[0])) return true;
  return std::ranges::any_of(all, &Value::is_null) ? std::nullopt : std::optional(false);
}

Result<TypedExpr> BindIn(Call& call) {
  TRY(MakeComparable(call));
  return Predicate(call, Format("$0 IN ({})", Slots(1, call.args.size(), ", ")), IsIn, kTakesNulls);
}

Result<TypedExpr> BindNullTest(Call& call) {
  const bool wants_null = call.name == "isnull";
  return Predicate(
      call, wants_null ? "$0 IS NULL" : "$0 IS NOT NULL", [=](In row) { return row.IsNull(0) == wants_null; },
      kTakesNulls);
}

// The SQL writer keeps an operand from failing in rows that those before it decide.
Result<TypedExpr> BindJunction(Call& call) {
  const bool has_boolean = std::ranges::any_of(call.args, [](const TypedExpr& arg) { return arg.type.Is(kBoolean); });
  for (size_t i = 0; i < call.args.size(); ++i) {
    if (Status coerced = Coerce(call, i, "boolean"); !coerced) {
      coerced.error().error_class =
          has_boolean ? "DATATYPE_MISMATCH.BINARY_OP_DIFF_TYPES" : "DATATYPE_MISMATCH.BINARY_OP_WRONG_TYPE";
      return Failure(coerced.error());
    }
  }
  const auto compute = [decisive = call.name == "or"](In row) -> Value {
    const Value::Items all = row.All();
    if (std::ranges::contains(all, Value(decisive))) return decisive;
    return std::ranges::any_of(all, &Value::is_null) ? Value() : Value(!decisive);
  };
  return Predicate(call, Slots(0, call.args.size(), " " + ToUpper(call.name) + " "), compute, kTakesNulls);
}

// Conditions and results by turns, and last the result for ELSE.
Result<TypedExpr> BindCaseWhen(Call& call) {
  if (call.args.size() % 2 == 0) return WrongCount(call, "odd");
  call.args.insert(call.args.end() - 1, Constant(true, kBoolean));
  for (size_t i = 0; i < call.args.size(); i += 2) {
    if (!call.args[i].type.Is(kBoolean) && !call.args[i].type.Is(kNull)) return WrongType(call, i, "BOOLEAN");
    TRY(CastArgument(call, i, kBoolean));
  }
  const DataType type = TRY(Unify(call, 1, 2));
  std::string form = "CASE";
  TypedExprs args;
  for (size_t i = 0;; i += 2) {
    if (!call.args[i].IsConstant()) {
      form += Format(" WHEN ${} THEN ${}", args.size(), args.size() + 1);
      args.push_back(std::move(call.args[i]));
      args.push_back(std::move(call.args[i + 1]));
    } else if (call.args[i].value == Value(true)) {
      if (args.empty()) return std::move(call.args[i + 1]);
      form += Format(" ELSE ${} END", args.size());
      args.push_back(std::move(call.args[i + 1]));
      return Form(type, std::move(form), std::move(args));
    }
  }
}

Result<TypedExpr> BindCoalesce(Call& call) {
  const DataType type = TRY(Unify(call));
  std::erase_if(call.args, [](const TypedExpr& arg) { return arg.IsConstant() && arg.value.is_null(); });
  if (call.args.empty()) return Constant({}, type);
  if (call.args.size() == 1 || call.args[0].IsConstant()) return std::move(call.args[0]);
  if (!type.IsNested()) return Form(type, "coalesce($*)", std::move(call.args));
  // DuckDB's coalesce takes no nested types lazily.
  std::string form = "CASE";
  for (size_t i = 0; i < call.args.size(); ++i) form += Format(" WHEN ${0} IS NOT NULL THEN ${0}", i);
  return Form(type, form + " END", std::move(call.args));
}

Result<TypedExpr> BindNullIf(Call& call) {
  if (call.args.size() == 1) call.args.push_back(Constant(0, kInt));
  if (call.args[0].type == call.args[1].type && IsOrdered(call.args[0].type))
    return Computed(call, call.args[0].type, [](In row) { return row[0] == row[1] ? Value() : row[0]; }, kTakesNulls);
  return Apply(call, "if", {TRY(Apply(call, "=", call.args)), {}, call.args[0]});
}

Result<TypedExpr> BindExtreme(Call& call) {
  const auto is_text = [](const TypedExpr& arg) { return arg.type.Is(kString); };
  const bool has_text = std::ranges::any_of(call.args, is_text);
  const DataType type = TRY(Unify(call));
  if (has_text && !type.Is(kString))
    return Fail("DATATYPE_MISMATCH.DATA_DIFF_TYPES", "{} does not compare STRING with other types. Add a CAST.",
                call.name);
  const auto compute = [greatest = call.name == "greatest"](In row) {
    Value best;
    for (size_t i = 0; i < row.size(); ++i) {
      Value value = row[i];
      if (!value.is_null() && (best.is_null() || (greatest ? value > best : value < best))) best = std::move(value);
    }
    return best;
  };
  return Computed(call, type, compute, kTakesNulls);
}

Result<TypedExpr> BindNanvl(Call& call) {
  const bool is_float = call.args[0].type.Is(kFloat) && call.args[1].type.Is(kFloat);
  for (size_t i = 0; i < 2; ++i) TRY(Coerce(call, i, is_float ? "float" : "double"));
  return Apply(call, "if", {TRY(Apply(call, "isnan", {call.args[0]})), call.args[1], call.args[0]});
}

Result<Value> RaiseError(In row) { return Fail("USER_RAISED_EXCEPTION", "{}", row.IsNull(0) ? "null" : row.Text(0)); }

Result<TypedExpr> BindAssertion(Call& call) {
  if (call.args.size() == 1) call.args.push_back(Constant("The condition of assert_true is not true.", kString));
  const TypedExpr failure = TRY(Apply(call, "raise_error", {call.args[1]}));
  return Apply(call, "if", {call.args[0], {}, failure});
}

Result<TypedExpr> BindConversion(Call& call) {
  static const std::map<std::string_view, DataType> kTypes = {
      {"boolean", kBoolean}, {"tinyint", kByte},  {"smallint", kShort}, {"int", kInt},
      {"bigint", kLong},     {"float", kFloat},   {"double", kDouble},  {"decimal", DataType::Decimal(10, 0)},
      {"string", kString},   {"binary", kBinary}, {"date", kDate},      {"timestamp", kTimestamp}};
  return Cast(std::move(call.args[0]), kTypes.at(call.name), call.session.zone);
}

// Bytes that compare as the values do.
void AppendSortKey(const Value& value, const DataType& type, std::string& key) {
  key += value.is_null() ? '\1' : '\2';
  if (value.is_null()) return;
  if (type.IsNested()) {
    for (size_t i = 0; i < value.items().size(); ++i)
      AppendSortKey(value.items()[i], type.children()[i % type.children().size()].type, key);
    key += '\0';
  } else if (type.Is(kString) || type.Is(kBinary)) {
    key.append(ReplaceAll(value.text(), {"\0", 1}, {"\0\1", 2})).append(2, '\0');
  } else {
    Int128 number = 0;
    if (type.IsFloating()) {
      const auto size = std::bit_cast<int64_t>(std::abs(std::isnan(value.real()) ? double{NAN} : value.real()));
      number = value.real() < 0 ? -size : size;
    } else {
      number = type.Is(kDecimal) ? value.decimal() : type.Is(kBoolean) ? int64_t{value.boolean()} : value.integer();
    }
    for (int shift = 120; shift >= 0; shift -= 8)
      key += static_cast<char>((number >> shift) ^ (shift == 120 ? 0x80 : 0));
  }
}

constexpr auto kFunctions = std::to_array<Function>({
    {"= < <= > >=", "any any", BindComparison},
    {"<=> equal_null", "any any", BindSameAs},
    {"between", "any any any", BindBetween},
    {"in", "any any any*", BindIn},
    {"isnull isnotnull", "any", BindNullTest},
    {"isnan", "double -> boolean", [](In row) { return !row.IsNull(0) && std::isnan(row.Real(0)); }, kTakesNulls},
    {"and or", "any any any*", BindJunction},
    {"not", "boolean",
     [](Call& call) -> Result<TypedExpr> { return Predicate(call, "NOT $0", [](In row) { return !row.Bool(0); }); }},
    {"case-when", "any any any any*", BindCaseWhen},
    {"if iff", "any any any", BindCaseWhen},
    {"case", "any any any any*", BindCase},
    {"coalesce", "any any*", BindCoalesce},
    {"nvl ifnull", "any any", BindCoalesce},
    {"nvl2", "any any any",
     [](Call& call) -> Result<TypedExpr> {
       return Apply(call, "if", {TRY(Apply(call, "isnotnull", {call.args[0]})), call.args[1], call.args[2]});
     }},
    {"zeroifnull", "any", [](Call& call) { return Apply(call, "coalesce", {call.args[0], Constant(0, kInt)}); }},
    {"nullif", "any any", BindNullIf},
    {"nullifzero", "any", BindNullIf},
    {"nanvl", "any any", BindNanvl},
    {"greatest least", "ordered ordered ordered*", BindExtreme},
    {"raise_error", "string -> void", Each<RaiseError>(), kVolatile},
    {"assert_true", "boolean string?", BindAssertion},
    {"boolean tinyint smallint int bigint float double decimal string binary date timestamp", "any", BindConversion},
    {"typeof", "any",
     [](Call& call) -> Result<TypedExpr> { return Constant(call.args[0].type.ToSimpleString(), kString); }},
});

}  // namespace

Functions PredicateFunctions() { return kFunctions; }

TypedExpr SortableBy(TypedExpr expr) {
  if (!expr.type.IsNested()) return expr;
  return RowByRow(kBinary, {std::move(expr)}, {}, {}, Writing([](In row) -> std::string_view {
                    std::string& key = row.Scratch();
                    AppendSortKey(row[0], row.type(0), key);
                    return key;
                  }));
}

Result<TypedExpr> BindCase(Call& call) {
  const std::string comparison = call.name == "decode" ? "<=>" : "=";
  if (call.args.size() % 2 == 1) call.args.emplace_back();
  for (size_t i = 1; i + 1 < call.args.size(); i += 2)
    call.args[i] = TRY(Apply(call, comparison, {call.args[0], call.args[i]}));
  call.args.erase(call.args.begin());
  return BindCaseWhen(call);
}

}  // namespace lakeload
