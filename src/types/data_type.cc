#include "types/data_type.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/format.h"
#include "base/text.h"
#include "types/calendar.h"

namespace lakeload {
namespace {

std::string Spell(const DataType& type, bool as_sql) {
  static constexpr std::array kNames = {"void",     "boolean", "tinyint",       "smallint",  "int",
                                        "bigint",   "decimal", "float",         "double",    "string",
                                        "binary",   "date",    "timestamp_ntz", "timestamp", "interval",
                                        "interval", "variant", "array",         "map",       "struct"};
  std::string name = kNames.at(std::to_underlying(type.kind()));
  if (type.IsInterval()) {
    static constexpr std::array kFields = {"year", "month", "day", "hour", "minute", "second"};
    name += Format(" {}", kFields.at(std::to_underlying(type.first_field())));
    if (type.first_field() != type.last_field())
      name += Format(" to {}", kFields.at(std::to_underlying(type.last_field())));
  }
  if (as_sql) name = ToUpper(name);
  if (type.Is(TypeKind::kDecimal)) return Format("{}({},{})", name, type.precision(), type.scale());
  if (!type.IsNested()) return name;
  std::vector<std::string> children;
  for (const Field& child : type.children()) {
    const std::string label = as_sql ? QuoteName(child.name) + ": " : child.name + ":";
    children.push_back((type.Is(TypeKind::kStruct) ? label : "") + Spell(child.type, as_sql));
  }
  return Format("{}<{}>", name, Join(children, as_sql ? ", " : ","));
}

}  // namespace

int64_t SizeOf(IntervalField field) {
  static constexpr auto kSizes =
      std::to_array<int64_t>({12, 1, kMicrosPerDay, kMicrosPerHour, kMicrosPerMinute, kMicrosPerSecond});
  return kSizes.at(std::to_underlying(field));
}

DataType DataType::Decimal(int precision, int scale) {
  DataType type(TypeKind::kDecimal);
  type.precision_ = static_cast<uint8_t>(precision);
  type.scale_ = static_cast<uint8_t>(scale);
  return type;
}

DataType DataType::Interval(IntervalField first, IntervalField last) {
  DataType type(first < IntervalField::kDay ? TypeKind::kYearMonthInterval : TypeKind::kDayTimeInterval);
  type.first_field_ = first;
  type.last_field_ = last;
  return type;
}

DataType DataType::Array(DataType element, bool contains_null) {
  return DataType(TypeKind::kArray).WithChildren({{"element", std::move(element), contains_null}});
}

DataType DataType::Map(DataType key, DataType value, bool contains_null) {
  return DataType(TypeKind::kMap)
      .WithChildren({{"key", std::move(key), false}, {"value", std::move(value), contains_null}});
}

DataType DataType::Struct(Schema fields) { return DataType(TypeKind::kStruct).WithChildren(std::move(fields)); }

const Schema& DataType::children() const {
  static const Schema kNone;
  return children_ ? *children_ : kNone;
}

DataType DataType::WithChildren(Schema children) const {
  DataType type = *this;
  type.children_ = std::make_shared<const Schema>(std::move(children));
  return type;
}

std::string DataType::ToSql() const { return Spell(*this, true); }
std::string DataType::ToSimpleString() const { return Spell(*this, false); }

bool DataType::operator==(const DataType& other) const {
  return kind_ == other.kind_ && precision_ == other.precision_ && scale_ == other.scale_ &&
         first_field_ == other.first_field_ && last_field_ == other.last_field_ &&
         std::ranges::equal(children(), other.children(),
                            [](const Field& a, const Field& b) { return a.name == b.name && a.type == b.type; });
}

std::optional<size_t> FindField(const Schema& schema, std::string_view name) {
  const auto found =
      std::ranges::find_if(schema, [&](const Field& field) { return EqualsIgnoreCase(field.name, name); });
  if (found == schema.end()) return std::nullopt;
  return found - schema.begin();
}

std::vector<std::string> FieldNames(const Schema& schema) {
  std::vector<std::string> names;
  names.reserve(schema.size());
  for (const Field& field : schema) names.push_back(field.name);
  return names;
}

}  // namespace lakeload
