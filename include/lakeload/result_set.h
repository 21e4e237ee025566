#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "lakeload/result.h"

namespace lakeload {

class Rows;

struct ResultColumn {
  std::string name;
  /// As SQL spells it: `BIGINT`, `DECIMAL(10,2)`, `ARRAY<STRING>`.
  std::string type;
  bool is_numeric = false;
  bool nullable = true;
  /// A STRUCT's fields, an ARRAY's element, or a MAP's key and value.
  std::vector<ResultColumn> children;
};

/// The rows of one statement, read once and in order.
class ResultSet {
 public:
  virtual ~ResultSet() = default;

  [[nodiscard]] virtual const std::vector<ResultColumn>& columns() const = 0;
  /// Moves to the first or the next row. False if there is none.
  virtual Result<bool> Next() = 0;
  /// A cell of that row as Spark casts it to a string. Nothing for NULL.
  [[nodiscard]] virtual std::optional<std::string> Text(size_t column) const = 0;
  /// The same for programs to read: a timestamp as ISO 8601, in UTC with `Z` unless it has no zone; BINARY as Base64;
  /// an ARRAY, MAP or STRUCT as JSON.
  [[nodiscard]] virtual std::optional<std::string> ExchangeText(size_t column) const = 0;
  /// That row as a JSON object on one line, with exact digits for decimals.
  [[nodiscard]] virtual std::string Json() const = 0;
  /// In place of Next: all the rows, to keep. See lakeload/rows.h.
  virtual Result<Rows> Keep() = 0;
};

}  // namespace lakeload
