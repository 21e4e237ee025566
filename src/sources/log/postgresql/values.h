#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "sources/database/remote_database.h"

namespace lakeload {

/// Turns the values of one column, as PostgreSQL prints them in UTC, into the cells of ChangeBlocks.
class PgCellMaker {
 public:
  PgCellMaker(const RemoteColumn& column, uint32_t type_id);

  /// Whether each text is its own cell.
  [[nodiscard]] bool keeps_texts() const;
  /// It lasts until the next call. What the type cannot hold stays as it is, for the error.
  std::string_view CellOf(std::string_view text);

 private:
  std::string_view Scalar(std::string_view text, std::string& made) const;
  bool MakeArray(std::string_view text);

  bool is_array_;
  // Of the elements, if it is an array.
  TypeKind kind_;
  bool has_zone_;
  char separator_;
  std::string cell_;
};

}  // namespace lakeload
