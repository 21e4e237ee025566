#pragma once

#include <cstdint>
#include <string>

#include "types/data_type.h"

namespace lakeload {

/// By the protocol's numbers.
enum class MysqlType : uint8_t {
  kTiny = 1,
  kShort = 2,
  kInt = 3,
  kFloat = 4,
  kDouble = 5,
  kTimestamp = 7,
  kBig = 8,
  kMedium = 9,
  kDate = 10,
  kTime = 11,
  kDatetime = 12,
  kYear = 13,
  kVarchar = 15,
  kBit = 16,
  kLoggedTimestamp = 17,
  kLoggedDatetime = 18,
  kLoggedTime = 19,
  kVector = 242,
  kJson = 245,
  kDecimal = 246,
  kEnum = 247,
  kSet = 248,
  kBlob = 252,
  kVarString = 253,
  kChar = 254,
  kGeometry = 255,
};

/// As a query's result or the binary log describes it.
struct MysqlColumn {
  std::string name;
  MysqlType type = MysqlType::kVarchar;
  /// A DECIMAL's digits, a BIT's bits, or a BINARY's bytes.
  int length = 0;
  int scale = 0;
  bool is_unsigned = false;
  /// It holds bytes that are no text.
  bool is_binary = false;

  [[nodiscard]] DataType ToDataType() const;
};

}  // namespace lakeload
