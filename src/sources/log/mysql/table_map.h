#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sources/database/mysql_types.h"
#include "sources/log/mysql/charsets.h"

namespace lakeload::binlog {

struct TableName {
  std::string database;
  std::string table;

  auto operator<=>(const TableName&) const = default;
};

struct Column : MysqlColumn {
  /// The bytes of a string's length, or those of an ENUM or SET.
  size_t prefix_bytes = 0;
  /// Null for UTF-8 and for bytes.
  Charset* charset = nullptr;
  std::vector<std::string> labels;
};

/// A table map's body starts with the id by which the rows that follow name it.
inline constexpr size_t kTableIdBytes = 6;
TableName NameOfMap(std::string_view body);
/// Nothing if it lacks their names, or has a type that is not known.
Result<std::optional<std::vector<Column>>> ColumnsOfMap(std::string_view body, Charsets& charsets);

}  // namespace lakeload::binlog
