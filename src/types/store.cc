#include "types/store.h"

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/compute/cast.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "base/text.h"
#include "types/calendar.h"
#include "types/cast.h"
#include "types/merge.h"
#include "types/text/text_rules.h"
#include "types/text/value_text.h"

namespace lakeload {
namespace {

// `1` and `01` are one INT.
Status CheckKeys(const Value::Items& entries, const DataType& map, const TimeZone& zone) {
  const DataType& type = map.children()[0].type;
  std::set<Value> keys;
  for (size_t i = 0; i < entries.size(); i += 2) {
    if (entries[i].is_null()) return Fail("NULL_MAP_KEY", "A key of the map is NULL as {}.", type.ToSql());
    if (keys.insert(entries[i]).second) continue;
    return Fail("DUPLICATED_MAP_KEY", "The map has the key {} twice, once its keys are {}.",
                Quoted(ValueToText(entries[i], type, zone)), type.ToSql());
  }
  return {};
}

Result<Value> StoreNested(const Value& value, const DataType& from, const DataType& to, const TimeZone& zone) {
  const bool by_name = to.Is(TypeKind::kStruct);
  Value::Items items(by_name ? to.children().size() : value.items().size());
  for (size_t i = 0; i < value.items().size(); ++i) {
    const Field& source = from.children()[i % from.children().size()];
    if (value.items()[i].is_null()) continue;
    const size_t slot = by_name ? FindField(to.children(), source.name).value_or(0) : i;
    items[slot] = TRY(StoreValue(value.items()[i], source.type, to.children()[slot % to.children().size()].type, zone));
  }
  if (to.Is(TypeKind::kMap) && from.children()[0].type != to.children()[0].type) TRY(CheckKeys(items, to, zone));
  return Value(std::move(items));
}

// With the same NULLs, and each value converted. Null if `convert` declines one.
template <typename From, typename To, typename Convert>
ArrayPtr MapFixed(const arrow::ArrayData& values, const DataType& to, Convert convert) {
  const std::shared_ptr<arrow::ArrayData> mapped = values.Copy();
  mapped->type = ToArrow(to);
  mapped->buffers[1] = arrow::AllocateBuffer((values.offset + values.length) * int64_t{sizeof(To)}).ValueOr(nullptr);
  if (!mapped->buffers[1]) return nullptr;
  To* out = mapped->GetMutableValues<To>(1);
  const char* in = values.GetValues<char>(1, values.offset * int64_t{sizeof(From)});
  for (int64_t row = 0; row < values.length; ++row) {
    From value;
    std::memcpy(&value, in + (row * sizeof value), sizeof value);
    const std::optional<To> converted = values.IsValid(row) ? convert(value) : To();
    if (!converted) return nullptr;
    out[row] = *converted;
  }
  return arrow::MakeArray(mapped);
}

// Converts a whole array at once, to what StoreValue would give. Null where that has to decide.
ArrayPtr StoreAtOnce(const ArrayPtr& array, const DataType& from, const DataType& to, const TimeZone& zone) {
  if (from.Is(TypeKind::kNull)) return RepeatValue(to, {}, array->length()).value_or(nullptr);
  const bool needs_zone = to.Is(TypeKind::kTimestamp) && !zone.IsUtc();
  if (from.Is(TypeKind::kTimestampNtz) && to.Is(TypeKind::kTimestamp)) {
    return MapFixed<int64_t, int64_t>(*array->data(), to,
                                      [&](int64_t local) { return needs_zone ? zone.ToUtc(local) : local; });
  }
  if (from.Is(TypeKind::kDate) && to.IsTimestamp()) {
    return MapFixed<int32_t, int64_t>(*array->data(), to, [&](int64_t days) -> std::optional<int64_t> {
      if (std::abs(days) >= INT64_MAX / kMicrosPerDay) return std::nullopt;
      return needs_zone ? zone.ToUtc(days * kMicrosPerDay) : days * kMicrosPerDay;
    });
  }
  // The quotient of two numbers that a double holds exactly is the nearest double.
  constexpr int kMostExactPower = 22;
  if (from.Is(TypeKind::kDecimal) && to.Is(TypeKind::kDouble) && from.scale() <= kMostExactPower) {
    const auto divisor = static_cast<double>(kPowersOfTen.at(from.scale()));
    return MapFixed<Int128, double>(*array->data(), to, [&](Int128 unscaled) -> std::optional<double> {
      if (unscaled > int64_t{1} << 53 || unscaled < -(int64_t{1} << 53)) return std::nullopt;
      return static_cast<double>(static_cast<int64_t>(unscaled)) / divisor;
    });
  }
  // Arrow's safe casts refuse to round, cut or wrap these.
  const bool is_safe = (from.IsIntegral() && (to.IsNumeric() || to.Is(TypeKind::kString))) ||
                       (from.Is(TypeKind::kFloat) && to.Is(TypeKind::kDouble)) ||
                       (from.Is(TypeKind::kDecimal) && to.Is(TypeKind::kDecimal) && to.scale() >= from.scale() &&
                        from.precision() + to.scale() - from.scale() <= kMaxDecimalPrecision);
  if (!is_safe) return nullptr;
  // Arrow wants room for every value of an integer's type, whatever the array holds.
  const DataType widest = DataType::Decimal(20, 0);
  const bool goes_through_widest = from.IsIntegral() && to.Is(TypeKind::kDecimal) && to != widest;
  const ArrayPtr cast = arrow::compute::Cast(*array, ToArrow(goes_through_widest ? widest : to)).ValueOr(nullptr);
  return cast && goes_through_widest ? StoreAtOnce(cast, widest, to, zone) : cast;
}

}  // namespace

bool CanStore(const DataType& from, const DataType& to) {
  if (from.Is(TypeKind::kNull) || from == to) return true;
  if (from.Is(TypeKind::kStruct) && to.Is(TypeKind::kStruct)) {
    return std::ranges::all_of(from.children(), [&](const Field& field) {
      const std::optional<size_t> slot = FindField(to.children(), field.name);
      return slot ? CanStore(field.type, to.children()[*slot].type) : WithoutVoid(field.type).Is(TypeKind::kNull);
    });
  }
  if (from.IsNested() || to.IsNested()) {
    return from.kind() == to.kind() &&
           std::ranges::equal(from.children(), to.children(), CanStore, &Field::type, &Field::type);
  }
  if (to.Is(TypeKind::kVariant)) return false;
  return from.Is(TypeKind::kString) || to.Is(TypeKind::kString) || (from.IsNumeric() && to.IsNumeric()) ||
         (from.IsDatetime() && to.IsDatetime()) || (from.IsIntegral() && to.Is(TypeKind::kBoolean));
}

Result<Value> StoreValue(const Value& value, const DataType& from, const DataType& to, const TimeZone& zone) {
  if (value.is_null() || from == to) return value;
  if (!CanStore(from, to)) {
    return Fail("DELTA_FAILED_TO_MERGE_FIELDS", "A {} value cannot be stored as {}.", from.ToSql(), to.ToSql());
  }
  if (to.IsNested()) return StoreNested(value, from, to, zone);
  const bool always_exact =
      to.Is(TypeKind::kString) || to.Is(TypeKind::kTimestamp) || (from.IsFloating() && to.Is(TypeKind::kDouble));
  if (always_exact && !from.Is(TypeKind::kString)) return CastValue(value, from, to, zone);
  if (from.IsIntegral() && to.IsIntegral() && InRange(value.integer(), to)) return value;
  // A value's text is exact, so the rules for files decide the rest.
  const TextRules rules{.zone = zone,
                        .number_style = from.IsNumeric() ? NumberStyle::kPlain : NumberStyle::kLikelyPoint};
  const std::string text = ValueToText(value, from, zone);
  Parsed<Value> stored = ParseText(text, to, rules);
  if (!stored) return Fail("CAST_OVERFLOW_IN_TABLE_INSERT", "{}", ExplainMisfit(stored.error(), text, to, rules));
  return *std::move(stored);
}

Result<ArrayPtr> StoreArray(const ArrayPtr& array, const DataType& from, const DataType& to, const TimeZone& zone,
                            int64_t& failed_row) {
  if (from == to) return array;
  if (ArrayPtr stored = StoreAtOnce(array, from, to, zone)) return stored;
  return MapValues(*array, to, [&](const Value& value) { return StoreValue(value, from, to, zone); }, failed_row);
}

}  // namespace lakeload
