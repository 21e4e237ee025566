#include "support/random_values.h"

#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "base/text.h"
#include "types/calendar.h"
#include "types/text/number_text.h"

namespace lakeload {

std::string RandomValues::Text(std::string_view alphabet, size_t most) {
  std::string text;
  for (size_t count = Below(most + 1); count > 0; --count) {
    size_t at = Below(alphabet.size());
    while (IsUtf8Continuation(alphabet[at])) --at;
    do {
      text += alphabet[at++];
    } while (at < alphabet.size() && IsUtf8Continuation(alphabet[at]));
  }
  return text;
}

DataType RandomValues::Primitive() {
  using enum TypeKind;
  constexpr std::array kKinds = {kBoolean, kByte,   kShort,  kInt,    kLong, kDecimal,   kDecimal,     kFloat,
                                 kDouble,  kString, kString, kString, kDate, kTimestamp, kTimestampNtz};
  const TypeKind kind = kKinds.at(Below(kKinds.size()));
  if (kind != kDecimal) return kind;
  const size_t precision = 1 + Below(kMaxDecimalPrecision);
  return DataType::Decimal(static_cast<int>(precision), static_cast<int>(Below(precision + 1)));
}

DataType RandomValues::Type(int depth) {
  if (depth == 0 || OneIn(3)) return Primitive();
  if (OneIn(3)) return DataType::Array(Type(depth - 1));
  if (OneIn(3)) return DataType::Map(Primitive(), Type(depth - 1));
  Schema fields(1 + Below(3));
  for (size_t i = 0; i < fields.size(); ++i) fields[i] = {"f" + std::to_string(i), Type(depth - 1)};
  return DataType::Struct(std::move(fields));
}

int64_t RandomValues::Integer(int bits) {
  if (OneIn(20)) return (OneIn(2) ? INT64_MAX : INT64_MIN) >> (64 - bits);
  return static_cast<int64_t>(engine_()) >> (63 - Below(static_cast<size_t>(bits)));
}

double RandomValues::Real(bool is_float) {
  using Limits = std::numeric_limits<double>;
  constexpr std::array kSpecial = {0.0, -0.0, Limits::infinity(), -Limits::infinity()};
  if (OneIn(20)) return kSpecial.at(Below(kSpecial.size()));
  const uint64_t bits = engine_();
  double value = is_float ? std::bit_cast<float>(static_cast<uint32_t>(bits)) : std::bit_cast<double>(bits);
  if (OneIn(2)) value = static_cast<double>(Integer(30)) / std::pow(10, Below(6));
  return is_float ? static_cast<float>(value) : value;
}

Value RandomValues::Of(const DataType& type, bool nullable) {
  if (nullable && OneIn(6)) return {};
  const auto day = [&] { return ToDays({1, 1, 1}) + static_cast<int64_t>(Below(3'652'000)); };
  switch (type.kind()) {
    case TypeKind::kBoolean: return OneIn(2);
    case TypeKind::kByte: return Integer(8);
    case TypeKind::kShort: return Integer(16);
    case TypeKind::kInt: return Integer(32);
    case TypeKind::kLong: return Integer(64);
    case TypeKind::kFloat:
    case TypeKind::kDouble: return Real(type.Is(TypeKind::kFloat));
    case TypeKind::kDecimal:
      return ((Int128{Integer(64)} << 63) + Integer(63)) % kPowersOfTen.at(1 + Below(type.precision()));
    case TypeKind::kString: return Text("abcXYZ019 ,,;|\t\"\"\n\r\\#'é€😀", OneIn(30) ? 300 : 12);
    case TypeKind::kDate: return day();
    case TypeKind::kTimestamp:
    case TypeKind::kTimestampNtz:
      return (day() * kMicrosPerDay) +
             (static_cast<int64_t>(Below(kMicrosPerDay)) / (OneIn(2) ? 1 : 1000) * 1000 % kMicrosPerDay) +
             static_cast<int64_t>(OneIn(3) ? Below(1000) : 0);
    default: break;
  }
  Value::Items items;
  for (size_t count = type.Is(TypeKind::kStruct) ? 1 : Below(4); count > 0; --count) {
    for (const Field& child : type.children()) items.push_back(Of(child.type, child.nullable));
  }
  return Value(std::move(items));
}

}  // namespace lakeload
