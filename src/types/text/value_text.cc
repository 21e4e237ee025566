#include "types/text/value_text.h"

#include <arrow/util/base64.h>

#include <cmath>
#include <cstdlib>

#include "base/format.h"
#include "base/text.h"
#include "types/text/datetime_text.h"
#include "types/text/number_text.h"
#include "types/variant/view.h"

namespace lakeload {
namespace {

std::string NestedToText(const Value& value, const DataType& type, const TimeZone& zone) {
  std::string text = type.Is(TypeKind::kArray) ? "[" : "{";
  for (size_t i = 0; i < value.items().size(); ++i) {
    if (i > 0) text += type.Is(TypeKind::kMap) && i % 2 == 1 ? " -> " : ", ";
    text += value.items()[i].is_null() ? "null" : ValueToText(value.items()[i], ItemType(type, i), zone);
  }
  return text + (type.Is(TypeKind::kArray) ? "]" : "}");
}

std::string IntervalToText(int64_t amount, const DataType& type) {
  constexpr std::string_view kSeparators = " -  ::";
  std::string text = amount < 0 ? "-" : "";
  Int128 rest = amount < 0 ? -Int128{amount} : amount;
  for (auto index = std::to_underlying(type.first_field()); index <= std::to_underlying(type.last_field()); ++index) {
    const IntervalField field{index};
    if (field != type.first_field()) text += kSeparators[index];
    text += Format("{:0{}}", static_cast<int64_t>(rest / SizeOf(field)), field > IntervalField::kDay ? 2 : 1);
    rest %= SizeOf(field);
  }
  if (rest > 0) text += DecimalToText(rest, 6).substr(1);
  if (rest > 0) text.erase(text.find_last_not_of('0') + 1);
  return type.ToSql().insert(std::string_view("INTERVAL ").size(), "'" + text + "' ");
}

void AppendNestedJson(const Value& value, const DataType& type, const TimeZone& zone, std::string& out) {
  const Value::Items& items = value.items();
  out += type.Is(TypeKind::kArray) ? '[' : '{';
  for (size_t i = 0; i < items.size(); ++i) {
    if (i > 0) out += ',';
    if (type.Is(TypeKind::kStruct)) AppendJsonString(type.children()[i].name, out);
    if (type.Is(TypeKind::kMap)) AppendJsonString(ValueToText(items[i++], ItemType(type, 0), zone), out);
    if (!type.Is(TypeKind::kArray)) out += ':';
    AppendValueJson(items[i], ItemType(type, i), zone, out);
  }
  out += type.Is(TypeKind::kArray) ? ']' : '}';
}

}  // namespace

const DataType& ItemType(const DataType& type, size_t index) {
  return type.children()[index % type.children().size()].type;
}

std::string ValueToText(const Value& value, const DataType& type, const TimeZone& zone) {
  if (value.is_null()) return "NULL";
  switch (type.kind()) {
    case TypeKind::kBoolean: return value.boolean() ? "true" : "false";
    case TypeKind::kDecimal: return DecimalToText(value.decimal(), type.scale());
    case TypeKind::kFloat:
    case TypeKind::kDouble: return RealToText(value.real(), type.Is(TypeKind::kFloat));
    case TypeKind::kString:
    case TypeKind::kBinary: return value.text();
    case TypeKind::kVariant: {
      std::string json;
      AppendValueJson(value, type, zone, json);
      return json;
    }
    case TypeKind::kDate: return DateToText(value.integer());
    case TypeKind::kTimestampNtz: return TimestampToText(value.integer());
    case TypeKind::kTimestamp: return TimestampToText(zone.ToLocal(value.integer()));
    case TypeKind::kYearMonthInterval:
    case TypeKind::kDayTimeInterval: return IntervalToText(value.integer(), type);
    default: return type.IsNested() ? NestedToText(value, type, zone) : std::to_string(value.integer());
  }
}

void AppendValueJson(const Value& value, const DataType& type, const TimeZone& zone, std::string& out) {
  if (value.is_null()) {
    out += "null";
  } else if (type.IsNested()) {
    AppendNestedJson(value, type, zone, out);
  } else if (type.Is(TypeKind::kVariant)) {
    VariantView(value.text()).AppendJson(zone, out);
  } else if (type.Is(TypeKind::kBinary)) {
    AppendJsonString(arrow::util::base64_encode(value.text()), out);
  } else if (type.IsFloating() ? std::isfinite(value.real()) : type.IsNumeric() || type.Is(TypeKind::kBoolean)) {
    out += ValueToText(value, type, zone);
  } else {
    AppendJsonString(ValueToText(value, type, zone), out);
  }
}

}  // namespace lakeload
