#pragma once

#include <concepts>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "plan/coercion.h"
#include "plan/functions/functions.h"
#include "plan/row_function.h"

// What the families of functions share.

namespace lakeload {

/// The arguments in one row, by a name that keeps a table's line short.
using In = const Operands&;

inline constexpr RowRules kTakesNulls{.takes_nulls = true};
inline constexpr RowRules kVolatile{.takes_nulls = true, .is_volatile = true};

/// A line of the table of functions.
///
/// `names` has the name and its synonyms, with spaces between. One that starts with `try_` gives NULL for an error.
///
/// `signature` is like `string int int? -> string`, where `?` marks an optional parameter and `*` one that may come
/// any number of times. Arguments are cast to a parameter that is a type. A parameter may also be:
///
///   any, array, map, struct, lambda
///   ordered     of a type without a MAP or a VARIANT in it
///   numeric     any number; text becomes DOUBLE
///   integral    TINYINT to BIGINT
///   text        STRING or BINARY; others become STRING
///   moment      TIMESTAMP or TIMESTAMP_NTZ; others become TIMESTAMP
///   constant    a STRING that is the same for all rows
///
/// The result is a type, or `same` for that of the first argument. A function that binds itself states none.
struct Function {
  using Bind = Result<TypedExpr> (*)(Call& call);

  /// Computed by DuckDB.
  constexpr Function(std::string_view names, std::string_view signature, const char* form)
      : names(names), signature(signature), form(form) {}
  constexpr Function(std::string_view names, std::string_view signature, Bind bind)
      : names(names), signature(signature), bind(bind) {}
  /// Computed by a lambda of `In`, or by `Each<F>` for a function F.
  template <std::invocable<In> Compute>
  constexpr Function(std::string_view names, std::string_view signature, Compute, RowRules rules = {})
      : names(names),
        signature(signature),
        compute([](In row, ColumnWriter& out) { return out.Put(Compute()(row)); }),
        rules(rules) {}

  std::string_view names;
  std::string_view signature;
  std::string_view form;
  Bind bind = nullptr;
  bool (*compute)(In, ColumnWriter&) = nullptr;
  RowRules rules;
};

template <auto kFunction>
struct Each {
  decltype(auto) operator()(In row) const { return kFunction(row); }
};

using Functions = std::span<const Function>;

Functions AggregateFunctions();
Functions ArithmeticFunctions();
Functions ArrayFunctions();
Functions CipherFunctions();
Functions CsvWriterFunctions();
Functions DatetimeFunctions();
Functions EncodingFunctions();
Functions GeneratorFunctions();
Functions JsonFunctions();
Functions LambdaFunctions();
Functions NumberFunctions();
Functions NumberFormatFunctions();
Functions PatternFunctions();
Functions PredicateFunctions();
Functions RecordFunctions();
Functions SessionFunctions();
Functions StringFunctions();
Functions StructEditFunctions();
Functions StructFunctions();
Functions VariantAggregates();
Functions VariantFunctions();
Functions VariantGenerators();
Functions WindowFunctions();

// Parts of one family that another uses.
Result<TypedExpr> BindCase(Call& call);
Result<TypedExpr> BindJsonTuple(Call& call);
/// What `schema`, a constant such as `id INT, name STRING` or a type, spells.
Result<DataType> SchemaArgument(const Call& call, size_t index);
/// The entries of a constant MAP, with their keys in lower case and without NULLs. None if the call lacks it.
Result<std::map<std::string, std::string>> OptionsArgument(const Call& call, size_t index);
/// Checks keys and values that come by turns.
Result<Value> MakeMap(Value::Items items, In row);

/// The native that computes a call from its arguments.
TypedExpr ComputedBy(Call& call, DataType type, RowFunction function, RowRules rules = {});
template <typename Compute>
TypedExpr Computed(Call& call, DataType type, Compute compute, RowRules rules = {}) {
  return ComputedBy(call, std::move(type), Writing(std::move(compute)), rules);
}

/// Another function of the table.
Result<TypedExpr> Apply(const Call& call, std::string name, TypedExprs args);

bool AllConstant(const Call& call);
bool IsOrdered(const DataType& type);
const DataType& ElementOf(const DataType& array);

/// The argument `index` is not what the function `wants`.
Failure WrongType(const Call& call, size_t index, std::string_view wants);
Failure WrongCount(const Call& call, std::string_view wants);
Failure Overflow();
Failure TooLarge();

/// Coerces the argument `index` as a `parameter` of a signature does.
Status Coerce(Call& call, size_t index, std::string_view parameter);
Status CastArgument(Call& call, size_t index, const DataType& to);
/// Casts every `step`th argument from `first` on to their common type, and returns that.
Result<DataType> Unify(Call& call, size_t first = 0, size_t step = 1);
/// The value of an argument that must be the same for all rows.
Result<Value> ConstantArgument(const Call& call, size_t index);

/// `compile(text)`, remembered by each thread for itself, so that threads share no lock. Valid until the next call.
template <typename T>
Result<T*> Compiled(std::string_view text, Result<T> (*compile)(std::string_view)) {
  constexpr size_t kMostRemembered = 64;
  thread_local std::map<std::string, T, std::less<>> known;
  auto found = known.find(text);
  if (found == known.end()) {
    if (known.size() == kMostRemembered) known.clear();
    found = known.emplace(text, TRY(compile(text))).first;
  }
  return &found->second;
}

}  // namespace lakeload
