#include "plan/functions/functions.h"

#include <algorithm>
#include <ranges>

#include "base/text.h"
#include "plan/functions/definition.h"
#include "sql/parser.h"
#include "types/variant/convert.h"

namespace lakeload {
namespace {

struct Listed {
  const Function* function;
  FunctionKind kind;
};

using Table = std::map<std::string, Listed, std::less<>>;

Table BuildTable() {
  Table table;
  const auto add = [&](FunctionKind kind, std::initializer_list<Functions> families) {
    for (const Function& function : families | std::views::join) {
      for (const std::string_view name : Split(function.names, ' ')) table.emplace(name, Listed{&function, kind});
    }
  };
  add(FunctionKind::kScalar,
      {CipherFunctions(), CsvWriterFunctions(), NumberFormatFunctions(), RecordFunctions(), SessionFunctions()});
  add(FunctionKind::kScalar, {ArithmeticFunctions(), ArrayFunctions(), DatetimeFunctions(), EncodingFunctions(),
                              JsonFunctions(), LambdaFunctions(), NumberFunctions(), PatternFunctions(),
                              PredicateFunctions(), StringFunctions(), StructFunctions()});
  add(FunctionKind::kScalar, {StructEditFunctions(), VariantFunctions()});
  add(FunctionKind::kGenerator, {GeneratorFunctions(), VariantGenerators()});
  add(FunctionKind::kAggregate, {AggregateFunctions(), VariantAggregates()});
  add(FunctionKind::kWindow, {WindowFunctions()});
  return table;
}

const Table& TheTable() {
  static const Table kTable = BuildTable();
  return kTable;
}

Result<Listed> Find(std::string_view name) {
  // The table spells the parser's `case when` and `like any` with a hyphen.
  const auto found = TheTable().find(ReplaceAll(name, " ", "-"));
  if (found != TheTable().end() && (name == "-" || !name.contains('-'))) return found->second;
  return Fail("UNRESOLVED_ROUTINE", "There is no function {}.{}", QuoteName(name), Suggestion(name, FunctionNames()));
}

Result<DataType> TypeNamed(std::string_view name) { return *TRY(Compiled<DataType>(name, ParseDataType)); }

Status CheckCount(const Call& call, std::span<const std::string_view> parameters) {
  const auto is_needed = [](std::string_view parameter) {
    return !parameter.ends_with('?') && !parameter.ends_with('*');
  };
  const auto fewest = static_cast<size_t>(std::ranges::count_if(parameters, is_needed));
  const bool is_open = !parameters.empty() && parameters.back().ends_with('*');
  if (call.args.size() >= fewest && (is_open || call.args.size() <= parameters.size())) return {};
  if (is_open) return WrongCount(call, Format("{} or more", fewest));
  return WrongCount(
      call, fewest == parameters.size() ? std::to_string(fewest) : Format("{} to {}", fewest, parameters.size()));
}

// The type that an argument of the type `given` must take. VOID if there is none.
Result<DataType> WantedType(const DataType& given, std::string_view parameter) {
  const bool is_null = given.Is(TypeKind::kNull);
  const auto only = [&](bool fits, const DataType& for_null) { return fits ? given : is_null ? for_null : DataType(); };
  if (parameter == "array") return only(given.Is(TypeKind::kArray), DataType::Array({}));
  if (parameter == "map") return only(given.Is(TypeKind::kMap), DataType::Map({}, {}));
  if (parameter == "struct") return only(given.Is(TypeKind::kStruct), {});
  if (parameter == "integral") return only(given.IsIntegral(), TypeKind::kInt);
  if (parameter == "numeric") return given.IsNumeric() ? given : TypeKind::kDouble;
  if (parameter == "text") return given.Is(TypeKind::kBinary) ? given : TypeKind::kString;
  if (parameter == "moment") return given.IsTimestamp() ? given : TypeKind::kTimestamp;
  return parameter == "constant" ? TypeKind::kString : TypeNamed(parameter);
}

std::string Spelled(const Call& call) { return IsAsciiLetter(call.name[0]) ? call.name : "the operator " + call.name; }

}  // namespace

TypedExpr ComputedBy(Call& call, DataType type, RowFunction function, RowRules rules) {
  rules.is_try |= call.name.starts_with("try_");
  return RowByRow(std::move(type), std::move(call.args), call.session.zone, rules, std::move(function));
}

Result<TypedExpr> Apply(const Call& call, std::string name, TypedExprs args) {
  return BindOperator(std::move(name), std::move(args), call.session);
}

bool AllConstant(const Call& call) { return std::ranges::all_of(call.args, &TypedExpr::IsConstant); }

bool IsOrdered(const DataType& type) {
  return !type.Is(TypeKind::kMap) && !type.Is(TypeKind::kVariant) &&
         std::ranges::all_of(type.children(), IsOrdered, &Field::type);
}

const DataType& ElementOf(const DataType& array) { return array.children()[0].type; }

Failure WrongType(const Call& call, size_t index, std::string_view wants) {
  return Fail("DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE", "Argument {} of {} must be {}, and it is {}.", index + 1,
              Spelled(call), wants, call.args[index].type.ToSql());
}

Failure WrongCount(const Call& call, std::string_view wants) {
  return Fail("WRONG_NUM_ARGS.WITHOUT_SUGGESTION", "The number of arguments of {} must be {}, and it is {}.",
              Spelled(call), wants, call.args.size());
}

Failure TooLarge() {
  return Fail({"RESULT_TOO_LARGE", ErrorKind::kMisuse},
              "A function may build at most {} bytes or {} elements for one row.", kMostBuiltBytes, kMostBuiltElements);
}

Status CastArgument(Call& call, size_t index, const DataType& to) {
  call.args[index] = TRY(Cast(std::move(call.args[index]), to, call.session.zone));
  return {};
}

Status Coerce(Call& call, size_t index, std::string_view parameter) {
  const DataType given = call.args[index].type;
  const bool is_lambda = call.args[index].kind == TypedKind::kLambda;
  if (is_lambda && parameter != "lambda") {
    return Fail("INVALID_LAMBDA_FUNCTION_CALL.NON_HIGHER_ORDER_FUNCTION", "Argument {} of {} cannot be a lambda.",
                index + 1, Spelled(call));
  }
  if (parameter == "lambda" && !is_lambda) return WrongType(call, index, "a lambda such as x -> x + 1");
  if (parameter == "ordered" && !IsOrdered(given)) {
    return Fail("DATATYPE_MISMATCH.INVALID_ORDERING_TYPE", "{} has no order, so {} cannot compare it.", given.ToSql(),
                Spelled(call));
  }
  if (is_lambda || parameter == "any" || parameter == "ordered") return {};
  const DataType wanted = TRY(WantedType(given, parameter));
  const bool reads_text =
      given.Is(TypeKind::kString) && !wanted.IsNested() && !wanted.IsInterval() && !wanted.Is(TypeKind::kVariant);
  if (wanted.Is(TypeKind::kNull) || (!reads_text && !CanAssign(given, wanted))) {
    const bool is_class = wanted.Is(TypeKind::kNull) || parameter == "numeric";
    return WrongType(call, index, is_class ? ToUpper(parameter) : wanted.ToSql());
  }
  TRY(CastArgument(call, index, wanted));
  if (parameter == "constant") call.args[index] = Constant(TRY(ConstantArgument(call, index)), wanted);
  return {};
}

Result<DataType> Unify(Call& call, size_t first, size_t step) {
  DataType type;
  for (size_t i = first; i < call.args.size(); i += step) {
    const std::optional<DataType> common = CommonType(type, call.args[i].type);
    if (!common) {
      return Fail("DATATYPE_MISMATCH.DATA_DIFF_TYPES", "{} and {} have no common type, which {} needs. Add a CAST.",
                  type.ToSql(), call.args[i].type.ToSql(), Spelled(call));
    }
    type = *common;
  }
  for (size_t i = first; i < call.args.size(); i += step) TRY(CastArgument(call, i, type));
  return type;
}

Result<DataType> SchemaArgument(const Call& call, size_t index) {
  if (call.args[index].value.is_null()) return WrongType(call, index, "a schema such as 'id INT, name STRING'");
  const std::string& schema = call.args[index].value.text();
  return ParseDataType(schema).or_else(
      [&](const Error&) { return ParseDdlSchema(schema).transform(DataType::Struct); });
}

Result<std::map<std::string, std::string>> OptionsArgument(const Call& call, size_t index) {
  std::map<std::string, std::string> options;
  const Value map = index < call.args.size() ? TRY(ConstantArgument(call, index)) : Value();
  for (size_t i = 0; !map.is_null() && i < map.items().size(); i += 2) {
    if (!map.items()[i + 1].is_null()) options[ToLower(map.items()[i].text())] = map.items()[i + 1].text();
  }
  return options;
}

Result<Value> ConstantArgument(const Call& call, size_t index) {
  if (std::optional<Value> value = TRY(FoldConstant(call.args[index]))) return *std::move(value);
  return Fail("DATATYPE_MISMATCH.NON_FOLDABLE_INPUT", "Argument {} of {} must be a constant.", index + 1,
              Spelled(call));
}

Status CheckComparable(const DataType& type, std::string_view error_class, std::string_view clause) {
  if (!HoldsVariant(type)) return {};
  return Fail(error_class, "{} cannot compare a VARIANT, as equal values may be stored differently. Cast it first.",
              clause);
}

std::vector<std::string> FunctionNames() {
  std::vector<std::string> names;
  for (const auto& [name, listed] : TheTable()) {
    if (IsAsciiLetter(name[0]) && !name.contains('-')) names.push_back(name);
  }
  return names;
}

Result<FunctionKind> KindOfFunction(std::string_view name) { return TRY(Find(name)).kind; }

namespace {

Result<TypedExpr> BindArguments(const Function* function, FunctionKind kind, Call& call) {
  std::vector<std::string_view> parameters = Split(function->signature, ' ');
  std::erase(parameters, "");
  const std::string_view result = function->bind == nullptr ? parameters.back() : "";
  if (!result.empty()) parameters.resize(parameters.size() - 2);
  TRY(CheckCount(call, parameters));
  call.arg_names.resize(call.args.size());
  for (size_t i = 0; i < call.args.size(); ++i) {
    const std::string_view parameter = parameters[std::min(i, parameters.size() - 1)];
    TRY(Coerce(call, i, parameter.substr(0, parameter.find_first_of("?*"))));
  }
  if (function->bind != nullptr) return function->bind(call);
  const DataType type = result == "same" ? call.args[0].type : TRY(TypeNamed(result));
  if (function->compute != nullptr) return ComputedBy(call, type, function->compute, function->rules);
  if (kind == FunctionKind::kScalar) return Form(type, std::string(function->form), std::move(call.args));
  std::string form(function->form);
  if (call.distinct) form.insert(form.find('(') + 1, "DISTINCT ");
  return AggregateCall(type, std::move(form), std::move(call.args));
}

}  // namespace

Result<TypedExpr> BindFunction(Call call) {
  const auto [function, kind] = TRY(Find(call.name));
  Result<TypedExpr> bound = BindArguments(function, kind, call);
  if (!bound) bound.error().kind = ErrorKind::kTypeMismatch;
  return bound;
}

Result<TypedExpr> BindOperator(std::string name, TypedExprs args, const SessionFacts& session) {
  return BindFunction({.name = std::move(name), .session = session, .args = std::move(args)});
}

}  // namespace lakeload
