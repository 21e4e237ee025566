#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "sql/expr.h"
#include "sql/query.h"

// The statements that change a table's rows. The keyword DEFAULT is a column of that name.

namespace lakeload {

struct InsertStatement {
  struct Partition {
    Identifier column;
    /// Nothing if the query gives it.
    std::optional<Expr> value;
  };

  QualifiedName table;
  bool overwrite = false;
  std::vector<Partition> partition;
  std::vector<Identifier> columns;
  bool by_name = false;
  std::optional<Expr> replace_where;
  QueryPtr query;
  bool evolves_schema = false;
};

struct ChangeTarget {
  QualifiedName name;
  std::optional<Identifier> alias;
};

struct Assignment {
  /// Perhaps with the table before it and struct fields after it.
  QualifiedName column;
  Expr value;
};

struct DeleteStatement {
  ChangeTarget target;
  std::optional<Expr> where;
};

struct UpdateStatement {
  ChangeTarget target;
  std::vector<Assignment> assignments;
  std::optional<Expr> where;
};

enum class RowAction : uint8_t { kDelete, kUpdate, kInsert };

struct MergeClause {
  enum class When : uint8_t { kMatched, kNotMatched, kNotMatchedBySource };

  SourceSpan span;
  When when = When::kMatched;
  std::optional<Expr> condition;
  RowAction action = RowAction::kDelete;
  /// Empty for DELETE, `SET *` and `INSERT *`.
  std::vector<Assignment> assignments;
  /// `* EXCEPT (...)`.
  std::vector<Identifier> excepted;
};

struct MergeStatement {
  ChangeTarget target;
  Relation source;
  Expr on;
  std::vector<MergeClause> clauses;
  bool evolves_schema = false;
};

}  // namespace lakeload
