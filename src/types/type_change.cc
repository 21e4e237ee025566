#include "types/type_change.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "types/cast.h"
#include "types/store.h"
#include "types/text/number_text.h"
#include "types/text/text_rules.h"
#include "types/text/value_text.h"

namespace lakeload {
namespace {

constexpr std::string_view kValueWouldChange = "DELTA_TYPE_CHANGE_LOSES_VALUE";

// Without the zeros at both ends, so that `1.50` and `1.5E0` give the same.
std::string DigitsOf(const NumberText& number) {
  std::string digits = std::string(number.whole).append(number.fraction);
  digits.erase(0, digits.find_first_not_of('0'));
  return digits.erase(digits.find_last_not_of('0') + 1);
}

// `02035`, `+44` and `12E3` say more than the numbers that they spell.
bool IsLikeACode(std::string_view text, const NumberText& number) {
  return text.starts_with('+') || (number.whole.size() > 1 && number.whole.starts_with('0')) ||
         (number.has_exponent && !number.has_point && text.find_first_of("+-", 1) == std::string_view::npos);
}

// Only plain numbers count, as nothing tells any more how the file wrote `1,200`.
std::optional<Value> NumberFromText(std::string_view text, const DataType& to) {
  const std::optional<NumberText> number = NumberText::Parse(text);
  if (!number) return to.IsFloating() ? std::optional<Value>(ParseSpecialReal(text)) : std::nullopt;
  const Parsed<Value> value = ParseText(text, to, {.number_style = NumberStyle::kPlain});
  if (!value || IsLikeACode(text, *number)) return std::nullopt;
  if (!to.IsFloating()) return *value;
  const std::string printed = ValueToText(*value, to);
  if (DigitsOf(NumberText::Parse(printed).value_or(NumberText())) != DigitsOf(*number)) return std::nullopt;
  return *value;
}

std::optional<Value> ChangePrimitive(const Value& value, const DataType& from, const DataType& to,
                                     const TimeZone& zone) {
  if (from.Is(TypeKind::kString) && to.IsNumeric()) return NumberFromText(Trim(value.text()), to);
  Result<Value> stored = StoreValue(value, from, to, zone);
  if (!stored || stored->is_null()) return std::nullopt;
  if (from.Is(TypeKind::kString)) return *std::move(stored);
  // This finds a number with more digits than a DOUBLE keeps, and a time that the zone's clocks skip or repeat.
  const bool casts_back = to.Is(TypeKind::kString) || to.Is(TypeKind::kBoolean);
  const Result<Value> back = casts_back ? CastValue(*stored, to, from, zone) : StoreValue(*stored, to, from, zone);
  if (!back || *back != value) return std::nullopt;
  return *std::move(stored);
}

Result<Value> ChangeItems(const Value& value, const DataType& from, const DataType& to, const TimeZone& zone) {
  const bool by_name = to.Is(TypeKind::kStruct);
  Value::Items items(by_name ? to.children().size() : value.items().size());
  std::set<Value> keys;
  for (size_t i = 0; i < value.items().size(); ++i) {
    const size_t slot = by_name ? FindField(to.children(), from.children()[i].name).value_or(0) : i;
    items[slot] = TRY(ChangeType(value.items()[i], ItemType(from, i), ItemType(to, slot), zone));
    if (to.Is(TypeKind::kMap) && i % 2 == 0 && !keys.insert(items[slot]).second) {
      return Fail(kValueWouldChange, "the key {} would equal another of its map",
                  Quoted(ValueToText(value.items()[i], ItemType(from, i), zone)));
    }
  }
  return Value(std::move(items));
}

// Whether StoreArray refuses all that ChangeType would.
bool IsStoredExactly(const DataType& from, const DataType& to) {
  if (to.IsFloating()) return to.Is(TypeKind::kDouble) && from.IsIntegral() && !from.Is(TypeKind::kLong);
  return from.IsIntegral() || from.Is(TypeKind::kDecimal);
}

}  // namespace

bool CanChangeType(const DataType& from, const DataType& to) {
  if (!from.IsNested()) return CanStore(from, to);
  if (from.kind() != to.kind()) return to.Is(TypeKind::kString);
  return std::ranges::all_of(from.children(), [&](const Field& child) {
    const std::optional<size_t> slot = FindField(to.children(), child.name);
    return slot && CanChangeType(child.type, to.children()[*slot].type);
  });
}

Result<Value> ChangeType(const Value& value, const DataType& from, const DataType& to, const TimeZone& zone) {
  if (value.is_null() || from == to) return value;
  if (to.IsNested()) return ChangeItems(value, from, to, zone);
  if (from.IsNested()) {
    std::string json;
    AppendValueJson(value, from, zone, json);
    return json;
  }
  if (std::optional<Value> changed = ChangePrimitive(value, from, to, zone)) return *std::move(changed);
  return Fail(kValueWouldChange, "{} would be lost or changed as {}", Quoted(ValueToText(value, from, zone)),
              to.ToSql());
}

Result<ArrayPtr> ChangeType(const ArrayPtr& array, const DataType& from, const DataType& to, const TimeZone& zone) {
  if (from == to) return array;
  int64_t failed_row = 0;
  if (IsStoredExactly(from, to)) {
    if (Result<ArrayPtr> stored = StoreArray(array, from, to, zone, failed_row)) return stored;
  }
  return MapValues(*array, to, [&](const Value& value) { return ChangeType(value, from, to, zone); }, failed_row);
}

}  // namespace lakeload
