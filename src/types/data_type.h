#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lakeload {

/// Spark's types. The numeric ones stand in the order in which they widen.
enum class TypeKind : uint8_t {
  kNull,
  kBoolean,
  kByte,
  kShort,
  kInt,
  kLong,
  kDecimal,
  kFloat,
  kDouble,
  kString,
  kBinary,
  kDate,
  kTimestampNtz,
  kTimestamp,
  kYearMonthInterval,
  kDayTimeInterval,
  kVariant,
  kArray,
  kMap,
  kStruct,
};

enum class IntervalField : uint8_t { kYear, kMonth, kDay, kHour, kMinute, kSecond };

/// In months or microseconds.
int64_t SizeOf(IntervalField field);

inline constexpr int kMaxDecimalPrecision = 38;
inline constexpr size_t kMaxColumns = 20'480;

struct Field;
using Schema = std::vector<Field>;

/// An immutable type, cheap to copy.
class DataType {
 public:
  DataType() = default;
  /// A type without parameters, or an interval with all fields of its kind.
  DataType(TypeKind kind) : kind_(kind) {}  // NOLINT(google-explicit-constructor): a kind is such a type.

  static DataType Decimal(int precision, int scale);
  static DataType Interval(IntervalField first, IntervalField last);
  static DataType Array(DataType element, bool contains_null = true);
  static DataType Map(DataType key, DataType value, bool contains_null = true);
  static DataType Struct(Schema fields);

  [[nodiscard]] TypeKind kind() const { return kind_; }
  [[nodiscard]] int precision() const { return precision_; }
  [[nodiscard]] int scale() const { return scale_; }
  [[nodiscard]] IntervalField first_field() const { return first_field_; }
  [[nodiscard]] IntervalField last_field() const { return last_field_; }
  /// A struct's fields, an array's `element`, or a map's `key` and `value`. Empty for other types.
  [[nodiscard]] const Schema& children() const;
  /// The same kind of nested type around other children.
  [[nodiscard]] DataType WithChildren(Schema children) const;

  [[nodiscard]] bool Is(TypeKind kind) const { return kind_ == kind; }
  [[nodiscard]] bool IsIntegral() const { return kind_ >= TypeKind::kByte && kind_ <= TypeKind::kLong; }
  [[nodiscard]] bool IsFloating() const { return Is(TypeKind::kFloat) || Is(TypeKind::kDouble); }
  [[nodiscard]] bool IsNumeric() const { return kind_ >= TypeKind::kByte && kind_ <= TypeKind::kDouble; }
  [[nodiscard]] bool IsTimestamp() const { return Is(TypeKind::kTimestamp) || Is(TypeKind::kTimestampNtz); }
  [[nodiscard]] bool IsDatetime() const { return Is(TypeKind::kDate) || IsTimestamp(); }
  [[nodiscard]] bool IsInterval() const { return Is(TypeKind::kYearMonthInterval) || Is(TypeKind::kDayTimeInterval); }
  /// Its values are runs of bytes.
  [[nodiscard]] bool HasBytes() const {
    return Is(TypeKind::kString) || Is(TypeKind::kBinary) || Is(TypeKind::kVariant);
  }
  [[nodiscard]] bool IsNested() const { return kind_ >= TypeKind::kArray; }

  /// As messages spell it: `DECIMAL(10,2)`, `ARRAY<BIGINT>`.
  [[nodiscard]] std::string ToSql() const;
  /// As DESCRIBE spells it: `decimal(10,2)`, `struct<a:bigint>`.
  [[nodiscard]] std::string ToSimpleString() const;

  /// Compares structure and field names, but not nullability or metadata.
  bool operator==(const DataType& other) const;

 private:
  TypeKind kind_ = TypeKind::kNull;
  uint8_t precision_ = 0;
  uint8_t scale_ = 0;
  IntervalField first_field_ = Is(TypeKind::kYearMonthInterval) ? IntervalField::kYear : IntervalField::kDay;
  IntervalField last_field_ = Is(TypeKind::kYearMonthInterval) ? IntervalField::kMonth : IntervalField::kSecond;
  std::shared_ptr<const Schema> children_;
};

struct Field {
  std::string name;
  DataType type;
  bool nullable = true;
  /// Delta's column metadata. Each value is JSON text, so that what other engines stored is kept whole.
  std::map<std::string, std::string> metadata;

  bool operator==(const Field&) const = default;
};

/// The metadata key under which Spark keeps a STRING column's declared type, such as `"varchar(10)"`.
inline constexpr std::string_view kCharVarcharKey = "__CHAR_VARCHAR_TYPE_STRING";

/// The metadata key of a column whose type a load inferred from text. Its value is a JSON object, with
/// `"decimalComma": true` if that text wrote numbers as 1.234,5.
inline constexpr std::string_view kInferredKey = "lakeload.inferred";

/// Ignores letter case, as Spark does.
std::optional<size_t> FindField(const Schema& schema, std::string_view name);
std::vector<std::string> FieldNames(const Schema& schema);

}  // namespace lakeload
