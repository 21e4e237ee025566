#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "lakeload/result.h"
#include "lakeload/result_set.h"

/// Of Arrow's C stream interface.
struct ArrowArrayStream;

namespace lakeload {

struct HeldFunction;
struct HeldRows;

/// One value, of a type that its column tells.
///
///   int64_t  TINYINT to BIGINT; DATE in days and TIMESTAMP in microseconds from 1970; intervals in months or
///            microseconds
///   string   STRING; DECIMAL as its digits
///   Items    an ARRAY's elements, a STRUCT's fields, or a MAP's keys and values by turns
struct Cell {
  struct Bytes {
    std::string bytes;
  };
  using Items = std::vector<Cell>;

  std::variant<std::monostate, bool, int64_t, double, std::string, Bytes, Items> value;
};

/// Rows in memory. Immutable, thread-safe, cheap to copy, and independent of any session.
class Rows {
 public:
  /// Reads and releases the stream. Each column takes the narrowest SQL type that holds its Arrow type's values.
  static Result<Rows> FromArrow(ArrowArrayStream* stream);
  /// `columns` as in `id INT, name STRING`. `row_at` gives a cell for each.
  static Result<Rows> FromCells(std::string_view columns, size_t count, const std::function<Cell(size_t)>& row_at);

  explicit Rows(std::shared_ptr<const HeldRows> held) : held_(std::move(held)) {}

  [[nodiscard]] std::vector<ResultColumn> columns() const;
  [[nodiscard]] int64_t size() const;
  /// What a FROM clause in this process calls these rows, for as long as a copy of this lives.
  [[nodiscard]] std::string Relation() const;

  /// Gives up to `count` rows, from the one with the index `first` on.
  void ForEach(const std::function<void(std::span<const Cell> row)>& take, int64_t first = 0,
               int64_t count = INT64_MAX) const;
  /// The stream shares the rows' memory, and may outlive this.
  Status ToArrow(ArrowArrayStream* stream) const;

 private:
  friend class UserFunction;

  std::shared_ptr<const HeldRows> held_;
};

/// A scalar function of the program's own, which this process's queries call by its name for as long as a copy lives.
class UserFunction {
 public:
  /// Gets a column for each argument, and gives one of the function's type with as many rows. It is called from several
  /// threads at once. Without arguments, the rows have no columns.
  using Body = std::function<Result<Rows>(const Rows& arguments)>;

  /// `type` as SQL spells it. One that `is_volatile` may give different values for the same arguments.
  static Result<UserFunction> Create(std::string_view name, std::string_view type, bool is_volatile, Body body);

 private:
  explicit UserFunction(std::shared_ptr<const HeldFunction> held) : held_(std::move(held)) {}

  std::shared_ptr<const HeldFunction> held_;
};

/// Of `id INT, name STRING`, or of a STRUCT type.
Result<std::vector<ResultColumn>> ParseColumns(std::string_view text);

}  // namespace lakeload
