#include <algorithm>
#include <array>
#include <set>

#include "base/text.h"
#include "plan/functions/arithmetic.h"
#include "types/calendar.h"

namespace lakeload {
namespace {

using enum TypeKind;
using Items = Value::Items;

Result<TypedExpr> BindArray(Call& call) {
  const DataType type = DataType::Array(TRY(Unify(call)));
  if (AllConstant(call)) return Computed(call, type, [](In row) { return row.All(); }, kTakesNulls);
  return Form(type, "[$*]", std::move(call.args));
}

Result<TypedExpr> BindSize(Call& call) {
  if (!call.args[0].type.Is(kMap) || call.name == "array_size") TRY(Coerce(call, 0, "array"));
  if (!AllConstant(call)) return Form(kInt, "len($0)", std::move(call.args));
  return Computed(call, kInt, [](In row) { return std::ssize(row.Items(0)) / std::ssize(row.type(0).children()); });
}

// Unlike comparisons, these functions do not read text as another type.
Result<DataType> CommonElement(const Call& call, const DataType& left, const DataType& right) {
  const std::optional<DataType> common = CommonType(left, right);
  if (common && (common->Is(kString) || (!left.Is(kString) && !right.Is(kString)))) return *common;
  return Fail("DATATYPE_MISMATCH.ARRAY_FUNCTION_DIFF_TYPES", "{} needs elements of one type, and has {} and {}.",
              call.name, left.ToSql(), right.ToSql());
}

// For a function of an array and, last, a value for it. Its result is `kResult`, or the array's type for kArray.
template <auto kCompute, TypeKind kResult, bool kTakesNull = false>
Result<TypedExpr> WithElement(Call& call) {
  const size_t last = call.args.size() - 1;
  if (kResult != kArray && call.args[last].type.Is(kNull))
    return Fail("DATATYPE_MISMATCH.NULL_TYPE", "{} cannot look for NULL.", call.name);
  const DataType element = TRY(CommonElement(call, ElementOf(call.args[0].type), call.args[last].type));
  TRY(CastArgument(call, 0, DataType::Array(element)));
  TRY(CastArgument(call, last, element));
  return Computed(call, kResult == kArray ? call.args[0].type : kResult, kCompute, {.takes_nulls = kTakesNull});
}

template <auto kCompute, TypeKind kResult>
Result<TypedExpr> WithArray(Call& call) {
  TRY(CommonElement(call, ElementOf(call.args[0].type), ElementOf(call.args[1].type)));
  const DataType type = TRY(Unify(call));
  return Computed(call, kResult == kArray ? type : kResult, kCompute);
}

Items WithoutNulls(Items items) {
  std::erase(items, Value());
  return items;
}

Value Contains(In row) {
  const Items items = row.Items(0);
  if (std::ranges::contains(items, row[1])) return true;
  return std::ranges::contains(items, Value()) ? Value() : false;
}

int64_t Position(In row) {
  const Items items = row.Items(0);
  const auto found = std::ranges::find(items, row[1]);
  return found == items.end() ? 0 : found - items.begin() + 1;
}

Items Remove(In row) {
  Items items = row.Items(0);
  std::erase(items, row[1]);
  return items;
}

template <bool kAtEnd>
Value Add(In row) {
  if (row.IsNull(0)) return {};
  Items items = row.Items(0);
  items.insert(kAtEnd ? items.end() : items.begin(), row[1]);
  return Value(std::move(items));
}

Result<Value> Insert(In row) {
  if (row.IsNull(0) || row.IsNull(1)) return Value();
  const int64_t position = row.Int(1);
  if (position == 0)
    return Fail({"INVALID_INDEX_OF_ZERO", ErrorKind::kMisuse}, "array_insert counts from 1, or back from -1.");
  if (std::abs(position) > kMostBuiltElements) return TooLarge();
  Items items = row.Items(0);
  const int64_t passed = std::abs(position) - 1;
  items.insert(position > 0 ? items.end() : items.begin(), std::max<int64_t>(passed - std::ssize(items), 0), Value());
  items.insert(position > 0 ? items.begin() + passed : items.end() - passed, row[2]);
  return Value(std::move(items));
}

// The first of each value, but for those that have been `seen`.
Items Distinct(const Items& items, std::set<Value> seen = {}) {
  Items kept;
  for (const Value& item : items) {
    if (seen.insert(item).second) kept.push_back(item);
  }
  return kept;
}

Items Except(const Items& items, const Items& others) { return Distinct(items, {others.begin(), others.end()}); }
Items Difference(In row) { return Except(row.Items(0), row.Items(1)); }
Items Intersection(In row) { return Except(row.Items(0), Difference(row)); }

Items Union(In row) {
  Items items = row.Items(0);
  items.append_range(row.Items(1));
  return Distinct(items);
}

Value Overlap(In row) {
  if (!WithoutNulls(Intersection(row)).empty()) return true;
  return !row.Items(0).empty() && !row.Items(1).empty() && std::ranges::contains(Union(row), Value()) ? Value() : false;
}

Result<TypedExpr> BindExtreme(Call& call) {
  TRY(Coerce(call, 0, "ordered"));
  return Computed(call, ElementOf(call.args[0].type), [is_max = call.name == "array_max"](In row) {
    const Items items = WithoutNulls(row.Items(0));
    return items.empty() ? Value() : is_max ? std::ranges::max(items) : std::ranges::min(items);
  });
}

Result<TypedExpr> BindSort(Call& call) {
  const bool nulls_last = call.name == "array_sort";
  if (nulls_last && call.args.size() == 2) {
    return Fail("UNSUPPORTED_FEATURE",
                "array_sort takes no comparator. Sort an array of structs whose first field is the key.");
  }
  TRY(Coerce(call, 0, "ordered"));
  return Computed(call, call.args[0].type, [=](In row) {
    Items items = row.Items(0);
    std::ranges::sort(items);
    if (nulls_last) std::ranges::rotate(items, std::ranges::upper_bound(items, Value()));
    if (row.size() == 2 && !row.Bool(1)) std::ranges::reverse(items);
    return items;
  });
}

std::string JoinElements(In row) {
  std::vector<std::string> texts;
  for (const Value& item : row.Items(0)) {
    if (!item.is_null() || row.size() == 3) texts.emplace_back(item.is_null() ? row.Text(2) : item.text());
  }
  return Join(texts, row.Text(1));
}

Result<Items> Slice(In row) {
  if (row.Int(1) == 0) return Fail("INVALID_PARAMETER_VALUE.START", "slice counts from 1, or back from -1.");
  if (row.Int(2) < 0) return Fail("INVALID_PARAMETER_VALUE.LENGTH", "The length of a slice cannot be negative.");
  const Items items = row.Items(0);
  const int64_t first = row.Int(1) > 0 ? row.Int(1) - 1 : std::ssize(items) + row.Int(1);
  if (first < 0 || first >= std::ssize(items)) return Items();
  return Items(items.begin() + first, items.begin() + std::min(first + row.Int(2), std::ssize(items)));
}

Result<TypedExpr> BindFlatten(Call& call) {
  if (!ElementOf(call.args[0].type).Is(kArray)) return WrongType(call, 0, "an ARRAY of ARRAYs");
  return Computed(call, ElementOf(call.args[0].type), [](In row) {
    Items items;
    for (const Value& part : row.Items(0)) {
      if (part.is_null()) return Value();
      items.append_range(part.items());
    }
    return Value(std::move(items));
  });
}

Result<TypedExpr> BindRepeat(Call& call) {
  const auto compute = [](In row) -> Result<Value> {
    if (row.IsNull(1)) return Value();
    if (row.Int(1) > kMostBuiltElements) return TooLarge();
    return Value(Items(std::max<int64_t>(row.Int(1), 0), row[0]));
  };
  return Computed(call, DataType::Array(call.args[0].type), compute, kTakesNulls);
}

Result<TypedExpr> BindZip(Call& call) {
  Schema fields;
  for (size_t i = 0; i < call.args.size(); ++i)
    fields.push_back({call.arg_names[i].empty() ? std::to_string(i) : call.arg_names[i], ElementOf(call.args[i].type)});
  return Computed(call, DataType::Array(DataType::Struct(std::move(fields))), [](In row) {
    const Items arrays = row.All();
    Items zipped;
    for (size_t i = 0; std::ranges::any_of(arrays, [&](const Value& array) { return i < array.items().size(); }); ++i) {
      Items fields;
      for (const Value& array : arrays) fields.push_back(i < array.items().size() ? array.items()[i] : Value());
      zipped.emplace_back(std::move(fields));
    }
    return zipped;
  });
}

Result<Items> Sequence(In row) {
  const DataType& type = row.type(0);
  const int64_t start = row.Int(0);
  const int64_t stop = row.Int(1);
  const bool by_months = row.size() == 3 && row.type(2).Is(kYearMonthInterval);
  const int64_t step = row.IntOr(2, (start <= stop ? 1 : -1) * (type.IsDatetime() ? kMicrosPerDay : 1));
  if (start != stop && (step == 0 || (step > 0) != (start < stop)))
    return Fail("INVALID_PARAMETER_VALUE.SEQUENCE_STEP", "The step of sequence must lead from its start to its end.");
  const Int128 distance = (Int128{stop} - start) * (type.Is(kDate) ? kMicrosPerDay : 1);
  if (!by_months && step != 0 && distance / step >= kMostBuiltElements) return TooLarge();
  Items items = {start};
  for (Int128 moved = step; start != stop; moved += step) {
    Int128 next = start + moved;
    if (type.Is(kDate)) {
      next = by_months ? AddMonths(start, static_cast<int64_t>(moved)) : start + (moved / kMicrosPerDay);
    } else if (type.IsTimestamp()) {
      const bool by_days = !by_months && step % kMicrosPerDay == 0;
      next =
          TRY(AddToMoment(start, ZoneOf(row, 0), by_months ? static_cast<int64_t>(moved) : 0,
                          by_days ? static_cast<int64_t>(moved / kMicrosPerDay) : 0, by_months || by_days ? 0 : moved));
    }
    if (step > 0 ? next > stop : next < stop) break;
    items.emplace_back(static_cast<int64_t>(next));
  }
  return items;
}

Result<TypedExpr> BindSequence(Call& call) {
  const bool has_interval = call.args.size() == 3 && call.args[2].type.IsInterval();
  const DataType type = CommonType(call.args[0].type, call.args[1].type).value_or(kNull);
  if (type.IsDatetime() ? call.args.size() == 3 && !has_interval
                        : !type.IsIntegral() || !Unify(call).value_or(kNull).IsIntegral()) {
    return Fail("DATATYPE_MISMATCH.SEQUENCE_WRONG_INPUT_TYPES",
                "sequence takes whole numbers, or dates or timestamps with an interval as the step.");
  }
  for (size_t i = 0; i < 2 && type.IsDatetime(); ++i) TRY(CastArgument(call, i, type));
  return Computed(call, DataType::Array(call.args[0].type), Sequence);
}

constexpr auto kFunctions = std::to_array<Function>({
    {"array", "any*", BindArray},
    {"size cardinality array_size", "any", BindSize},
    {"array_contains", "array ordered", WithElement<Contains, kBoolean>},
    {"array_position", "array ordered", WithElement<Position, kLong>},
    {"array_remove", "array ordered", WithElement<Remove, kArray>},
    {"array_append", "array any", WithElement<Add<true>, kArray, true>},
    {"array_prepend", "array any", WithElement<Add<false>, kArray, true>},
    {"array_insert", "array int any", WithElement<Insert, kArray, true>},
    {"array_compact", "array -> same", [](In row) { return WithoutNulls(row.Items(0)); }},
    {"array_distinct", "array -> same", [](In row) { return Distinct(row.Items(0)); }},
    {"array_union", "array array", WithArray<Union, kArray>},
    {"array_intersect", "array array", WithArray<Intersection, kArray>},
    {"array_except", "array array", WithArray<Difference, kArray>},
    {"arrays_overlap", "array array", WithArray<Overlap, kBoolean>},
    {"array_min array_max", "array", BindExtreme},
    {"sort_array", "array boolean?", BindSort},
    {"array_sort", "array lambda?", BindSort},
    {"array_join", "array<string> string string? -> string", Each<JoinElements>()},
    {"slice", "array int int -> same", Each<Slice>()},
    {"flatten", "array", BindFlatten},
    {"array_repeat", "any int", BindRepeat},
    {"arrays_zip", "array array*", BindZip},
    {"sequence", "any any any?", BindSequence},
});

}  // namespace

Functions ArrayFunctions() { return kFunctions; }

}  // namespace lakeload
