#include "sources/database/mysql_types.h"

namespace lakeload {

// An unsigned number takes the next wider type.
DataType MysqlColumn::ToDataType() const {
  using enum TypeKind;
  switch (type) {
    case MysqlType::kTiny: return is_unsigned ? kShort : kByte;
    case MysqlType::kShort: return is_unsigned ? kInt : kShort;
    case MysqlType::kYear: return kShort;
    case MysqlType::kMedium: return kInt;
    case MysqlType::kInt: return is_unsigned ? kLong : kInt;
    case MysqlType::kBig: return is_unsigned ? DataType::Decimal(20, 0) : kLong;
    case MysqlType::kFloat: return kFloat;
    case MysqlType::kDouble: return kDouble;
    case MysqlType::kDecimal: return length > kMaxDecimalPrecision ? kString : DataType::Decimal(length, scale);
    case MysqlType::kBit: return length == 1 ? kBoolean : kBinary;
    case MysqlType::kDate: return kDate;
    case MysqlType::kDatetime:
    case MysqlType::kTimestamp:
    case MysqlType::kLoggedDatetime:
    case MysqlType::kLoggedTimestamp: return kTimestamp;
    default: return is_binary ? kBinary : kString;
  }
}

}  // namespace lakeload
