#include "commands/session/exchange_text.h"

#include <arrow/util/base64.h>

#include "base/text.h"
#include "types/text/datetime_text.h"
#include "types/text/value_text.h"

namespace lakeload {
namespace {

// With milliseconds, or microseconds where those would lose digits.
std::string IsoTimestamp(int64_t micros) {
  constexpr int64_t kPerSecond = 1'000'000;
  const int64_t fraction = (micros % kPerSecond + kPerSecond) % kPerSecond;
  const std::string text = TimestampToText(micros);
  const std::string seconds = ReplaceAll(text.substr(0, text.find('.')), " ", "T");
  return fraction % 1000 == 0 ? Format("{}.{:03}", seconds, fraction / 1000) : Format("{}.{:06}", seconds, fraction);
}

// These two turn timestamps and the keys of maps into text, which JSON then takes as they are.
DataType WithTexts(const DataType& type, bool is_key) {
  if (is_key || type.Is(TypeKind::kTimestamp) || type.Is(TypeKind::kTimestampNtz)) return TypeKind::kString;
  if (!type.IsNested()) return type;
  Schema children = type.children();
  for (size_t i = 0; i < children.size(); ++i)
    children[i].type = WithTexts(children[i].type, type.Is(TypeKind::kMap) && i == 0);
  return type.WithChildren(std::move(children));
}

Value WithTexts(const Value& value, const DataType& type, bool is_key) {
  if (value.is_null()) return value;
  if (is_key || type.Is(TypeKind::kTimestamp) || type.Is(TypeKind::kTimestampNtz)) return ToExchangeText(value, type);
  if (!type.IsNested()) return value;
  Value::Items items = value.items();
  for (size_t i = 0; i < items.size(); ++i)
    items[i] = WithTexts(items[i], ItemType(type, i), type.Is(TypeKind::kMap) && i % 2 == 0);
  return Value(std::move(items));
}

}  // namespace

std::string ToExchangeText(const Value& value, const DataType& type) {
  if (type.Is(TypeKind::kTimestamp)) return IsoTimestamp(value.integer()) + "Z";
  if (type.Is(TypeKind::kTimestampNtz)) return IsoTimestamp(value.integer());
  if (type.Is(TypeKind::kBinary)) return arrow::util::base64_encode(value.text());
  static const TimeZone kUtc;
  if (!type.IsNested()) return ValueToText(value, type, kUtc);
  std::string json;
  AppendValueJson(WithTexts(value, type, /*is_key=*/false), WithTexts(type, /*is_key=*/false), kUtc, json);
  return json;
}

}  // namespace lakeload
