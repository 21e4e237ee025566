#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/error.h"
#include "delta/actions.h"
#include "types/arrays.h"

namespace lakeload {

/// Tests a table's CHECK constraints on one batch after another, and sets `failed_row` after an error. Not thread-safe.
using BatchCheck = std::function<Status(const BatchPtr& batch, int64_t& failed_row)>;

/// What became of rows under a table's expectations.
struct ExpectationCounts {
  int64_t checked = 0;
  int64_t dropped = 0;
  /// For each expectation, by its name.
  std::map<std::string, int64_t> failed;

  void Add(const ExpectationCounts& other);
  /// For a commit's operationMetrics. Empty if no row was checked.
  [[nodiscard]] Properties ToMetrics() const;
};

/// Like BatchCheck, for expectations. It adds to the counts, and tells `drop` why each row that is to go must go.
using BatchExpectations = std::function<Status(
    const BatchPtr& batch, ExpectationCounts& counts,
    const std::function<Status(int64_t row, const std::string& reason)>& drop, int64_t& failed_row)>;

/// Gives new rows the values of their generated and identity columns, where those are NULL. Not thread-safe.
using BatchFill = std::function<Result<BatchPtr>(BatchPtr batch, int64_t& failed_row)>;

class IdentitySequence;

/// All that checking rows and writing data files needs to know of a table. MakeTarget in src/query makes one.
struct TableTarget {
  std::string location;
  Schema schema;
  std::vector<std::string> partition_columns;
  Properties properties;
  /// Needed if the properties hold CHECK constraints. Called from any thread.
  std::function<Result<BatchCheck>()> new_check;
  /// Likewise for expectations.
  std::function<Result<BatchExpectations>()> new_expectations;
  /// Likewise for generated and identity columns. Rows that only move to another file do not go through it.
  std::function<Result<BatchFill>()> new_fill;
  std::vector<std::shared_ptr<IdentitySequence>> identities;
  /// Below `location`, for files that are no data files of the table.
  std::string folder;

  /// The metadata to commit with the rows, which records the identity values that they got.
  [[nodiscard]] Result<Metadata> WithIdentitiesUsed(Metadata metadata) const;
};

/// What a table demands of its rows beyond their types: NOT NULL, at any depth, the lengths of VARCHAR and CHAR, and
/// its CHECK constraints. Not thread-safe.
class RowChecker {
 public:
  static Result<RowChecker> Open(const TableTarget& target);

  /// Takes the table's columns, and gives them with those of type CHAR padded. After an error, `failed_row` tells
  /// which row caused it.
  Result<BatchPtr> Enforce(BatchPtr batch, int64_t& failed_row);

  [[nodiscard]] bool DemandsNothing() const { return rules_.empty() && !check_; }

 private:
  struct Rule {
    int column = 0;
    Field field;
    size_t max_length = SIZE_MAX;
    bool is_padded = false;
    bool forbids_empty = false;
  };

  std::vector<Rule> rules_;
  BatchCheck check_;
};

}  // namespace lakeload
