#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/typed/byte_cursor.h"
#include "sources/log/mysql/table_map.h"

namespace lakeload::binlog {

/// Reads logged rows as the cells of ChangeBlocks.
class RowImage {
 public:
  /// The row has all of these columns.
  Status Read(std::span<const Column> columns, ByteCursor& bytes);
  /// They last until the next Read, or as long as the bytes.
  [[nodiscard]] std::span<const std::string_view> cells() const { return cells_; }

 private:
  std::vector<std::string_view> cells_;
  std::vector<std::string> texts_;
};

}  // namespace lakeload::binlog
