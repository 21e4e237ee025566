#include "types/cast.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "types/text/datetime_text.h"
#include "types/text/value_text.h"
#include "types/variant/convert.h"

namespace lakeload {
namespace {

constexpr std::unexpected kMalformed(Misfit::kMalformed);
constexpr std::unexpected kOutOfRange(Misfit::kOutOfRange);

std::string_view TrimControls(std::string_view text) {
  const auto is_control = [](char c) { return static_cast<uint8_t>(c) <= ' ' || c == 0x7F; };
  while (!text.empty() && is_control(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_control(text.back())) text.remove_suffix(1);
  return text;
}

Parsed<Value> TextToBoolean(std::string_view text) {
  const auto is = [&](std::string_view word) { return EqualsIgnoreCase(text, word); };
  if (is("true") || is("t") || is("yes") || is("y") || is("1")) return true;
  if (is("false") || is("f") || is("no") || is("n") || is("0")) return false;
  return kMalformed;
}

Parsed<Value> TextToReal(std::string_view text, const DataType& to) {
  if (const std::optional<double> special = ParseSpecialReal(text)) return *special;
  // Java allows its literals' suffixes.
  if (!text.empty() && std::string_view("dDfF").contains(text.back())) text.remove_suffix(1);
  if (!NumberText::Parse(text)) return kMalformed;
  return NearestReal(text, to);
}

Parsed<Value> TextToExactNumber(std::string_view text, const DataType& to) {
  const std::optional<NumberText> number = NumberText::Parse(text);
  if (!number || (to.IsIntegral() && (number->has_point || number->has_exponent))) return kMalformed;
  return number->Unscaled(to.scale(), true).and_then([&](Int128 unscaled) { return ExactNumber(unscaled, to); });
}

Parsed<Value> FromReal(double real, const DataType& to) {
  if (to.IsFloating()) return to.Is(TypeKind::kFloat) ? double{static_cast<float>(real)} : real;
  if (to.Is(TypeKind::kDecimal)) return std::isfinite(real) ? TextToExactNumber(RealToText(real, false), to) : Value();
  if (!std::isfinite(real)) return to.Is(TypeKind::kTimestamp) ? kMalformed : kOutOfRange;
  const double scaled = to.Is(TypeKind::kTimestamp) ? real * kMicrosPerSecond : real;
  if (std::abs(scaled) > 0x1p63) return kOutOfRange;
  const Int128 whole = std::min<Int128>(static_cast<Int128>(scaled), INT64_MAX);
  return ExactNumber(whole, to.IsIntegral() ? to : TypeKind::kLong);
}

Parsed<Value> FromExactNumber(Int128 unscaled, int scale, const DataType& to) {
  if (to.IsIntegral()) return ExactNumber(unscaled / kPowersOfTen.at(scale), to);
  if (to.IsFloating()) return NearestReal(DecimalToText(unscaled, scale), to);
  const int to_scale = to.Is(TypeKind::kDecimal) ? to.scale() : 6;
  Int128 rescaled = 0;
  if (to_scale >= scale) {
    if (__builtin_mul_overflow(unscaled, kPowersOfTen.at(to_scale - scale), &rescaled)) return kOutOfRange;
  } else {
    const Int128 divisor = kPowersOfTen.at(scale - to_scale);
    const Int128 half = to.Is(TypeKind::kDecimal) ? divisor / 2 : 0;
    rescaled = (unscaled + (unscaled < 0 ? -half : half)) / divisor;
  }
  return ExactNumber(rescaled, to.Is(TypeKind::kDecimal) ? to : TypeKind::kLong);
}

Parsed<Value> BetweenDatetimes(int64_t value, TypeKind from, TypeKind to, const TimeZone& zone) {
  int64_t local = from == TypeKind::kTimestamp ? zone.ToLocal(value) : value;
  if (from == TypeKind::kDate && __builtin_mul_overflow(value, kMicrosPerDay, &local)) return kOutOfRange;
  if (to == TypeKind::kDate) return FloorDiv(local, kMicrosPerDay);
  return to == TypeKind::kTimestamp ? zone.ToUtc(local) : local;
}

// A number counts the interval's last field, and only seconds have a fraction.
Parsed<Value> CastInterval(const Value& value, const DataType& from, const DataType& to) {
  const IntervalField field = (to.IsInterval() ? to : from).last_field();
  const int scale = field == IntervalField::kSecond ? 6 : 0;
  const int64_t step = scale > 0 ? 1 : SizeOf(field);
  if (from.IsInterval())
    return to.IsInterval() ? value.integer() / step * step : FromExactNumber(value.integer() / step, scale, to);
  const Int128 unscaled = from.Is(TypeKind::kDecimal) ? value.decimal() : value.integer();
  const Value steps = TRY(FromExactNumber(unscaled, from.scale(), DataType::Decimal(19, scale)));
  return ExactNumber(steps.decimal() * step, to.Is(TypeKind::kYearMonthInterval) ? TypeKind::kInt : TypeKind::kLong);
}

Parsed<Value> CastPrimitive(const Value& value, const DataType& from, const DataType& to, const TimeZone& zone) {
  if (from.Is(TypeKind::kString)) return CastText(value.text(), to, zone);
  if (from.IsInterval() || to.IsInterval()) return CastInterval(value, from, to);
  if (from.IsDatetime() && to.IsDatetime()) return BetweenDatetimes(value.integer(), from.kind(), to.kind(), zone);
  if (from.IsFloating()) return to.Is(TypeKind::kBoolean) ? Value(value.real() != 0) : FromReal(value.real(), to);
  if (from.Is(TypeKind::kBoolean)) return FromExactNumber(value.boolean() ? 1 : 0, 0, to);
  if (from.Is(TypeKind::kTimestamp)) {
    return to.IsIntegral() ? ExactNumber(FloorDiv(value.integer(), kMicrosPerSecond), to)
                           : FromExactNumber(value.integer(), 6, to);
  }
  const Int128 unscaled = from.Is(TypeKind::kDecimal) ? value.decimal() : value.integer();
  return to.Is(TypeKind::kBoolean) ? Value(unscaled != 0) : FromExactNumber(unscaled, from.scale(), to);
}

}  // namespace

bool FitsVariant(const DataType& type, bool may_be_object) {
  if (type.Is(TypeKind::kMap) && !type.children()[0].type.Is(TypeKind::kString)) return false;
  if (type.IsInterval() || (type.IsNested() && !type.Is(TypeKind::kArray) && !may_be_object)) return false;
  return std::ranges::all_of(type.children(),
                             [&](const Field& child) { return FitsVariant(child.type, may_be_object); });
}

bool CanCast(const DataType& from, const DataType& to) {
  if (from.Is(TypeKind::kNull) || to.Is(TypeKind::kString)) return true;
  if (from.Is(TypeKind::kVariant)) return FitsVariant(to, /*may_be_object=*/true);
  // An object forgets the order of its fields, so Spark asks for to_variant_object.
  if (to.Is(TypeKind::kVariant)) return FitsVariant(from, /*may_be_object=*/false);
  if (from.IsNested() || to.IsNested()) {
    return from.kind() == to.kind() &&
           std::ranges::equal(from.children(), to.children(), CanCast, &Field::type, &Field::type);
  }
  if (from.kind() == to.kind()) return true;
  if (from.Is(TypeKind::kString)) return !to.Is(TypeKind::kNull) && !to.IsInterval();
  if (from.IsInterval() || to.IsInterval()) {
    const DataType& other = from.IsInterval() ? to : from;
    return other.IsIntegral() || other.Is(TypeKind::kDecimal);
  }
  if (from.IsNumeric()) return to.IsNumeric() || to.Is(TypeKind::kBoolean) || to.Is(TypeKind::kTimestamp);
  if (to.IsNumeric()) return from.Is(TypeKind::kBoolean) || from.Is(TypeKind::kTimestamp);
  return from.IsDatetime() && to.IsDatetime();
}

Parsed<Value> CastText(std::string_view text, const DataType& to, const TimeZone& zone) {
  if (to.Is(TypeKind::kString) || to.Is(TypeKind::kBinary)) return text;
  if (to.Is(TypeKind::kVariant)) return ToVariant(text, TypeKind::kString).value_or(Value());
  text = TrimControls(text);
  if (to.Is(TypeKind::kBoolean)) return TextToBoolean(text);
  if (to.IsFloating()) return TextToReal(text, to);
  if (to.IsNumeric()) return TextToExactNumber(text, to);
  const std::optional<DatetimeText> parsed = to.Is(TypeKind::kDate) ? ParseSqlDate(text) : ParseSqlTimestamp(text);
  if (!parsed || !to.IsDatetime()) return kMalformed;
  return parsed->To(to.kind(), zone);
}

Result<Value> CastValue(const Value& value, const DataType& from, const DataType& to, const TimeZone& zone) {
  if (value.is_null() || from == to) return value;
  if (!CanCast(from, to)) {
    return Fail({"DATATYPE_MISMATCH.CAST_WITHOUT_SUGGESTION", ErrorKind::kTypeMismatch}, "{} cannot be cast to {}.",
                from.ToSql(), to.ToSql());
  }
  if (from.Is(TypeKind::kVariant)) return FromVariant(VariantView(value.text()), to, zone);
  if (to.Is(TypeKind::kVariant)) return ToVariant(value, from);
  if (to.Is(TypeKind::kString)) {
    std::string text = ValueToText(value, from, zone);
    if (FindInvalidUtf8(text)) return Fail("CAST_INVALID_INPUT", "The bytes {} are not UTF-8 text.", Quoted(text));
    return text;
  }
  if (to.IsNested()) {
    Value::Items items;
    for (const Value& item : value.items()) {
      const size_t child = items.size() % to.children().size();
      items.push_back(TRY(CastValue(item, from.children()[child].type, to.children()[child].type, zone)));
    }
    return Value(std::move(items));
  }
  Parsed<Value> cast = CastPrimitive(value, from, to, zone);
  if (cast) return *std::move(cast);
  const bool too_large = cast.error() == Misfit::kOutOfRange;
  std::string_view error_class = too_large && !from.Is(TypeKind::kString) ? "CAST_OVERFLOW" : "CAST_INVALID_INPUT";
  if (too_large && to.Is(TypeKind::kDecimal)) error_class = "NUMERIC_VALUE_OUT_OF_RANGE.WITH_SUGGESTION";
  return Fail(error_class, "The {} value {} cannot be cast to {}, because it is {}. Use try_cast to get NULL instead.",
              from.ToSql(), Quoted(ValueToText(value, from, zone)), to.ToSql(),
              too_large ? "out of range" : "malformed");
}

}  // namespace lakeload
