#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sql/query.h"

namespace lakeload {

/// `a, b`, or `* EXCEPT (a, b)`. By default, all columns.
struct ColumnSet {
  bool is_except = true;
  std::vector<Identifier> names;
};

/// The columns that the query of an AUTO CDC flow gives beside the table's.
inline constexpr std::string_view kHiddenPrefix = "__lakeload_";
inline constexpr std::string_view kSequenceColumn = "__lakeload_sequence";
inline constexpr std::string_view kOperationColumn = "__lakeload_operation";
/// The values of the latter.
enum class ChangeOperation : uint8_t {
  kUpsert,
  kDelete,
  kTruncate,
  /// Takes back all earlier changes to the key. The batch has those that remain.
  kForget,
};

/// How AUTO CDC, or APPLY CHANGES, applies a flow's rows.
struct AutoCdc {
  std::vector<Identifier> keys;
  /// SCD type 2.
  bool keeps_history = false;
  ColumnSet tracked;
  std::optional<ColumnSet> ignores_nulls;
  bool may_truncate = false;
  /// The query gives whole states of the source, and so no sequence or operation.
  bool is_snapshot = false;
  /// WITH VERSION.
  QueryPtr version_query;
};

/// In its texts, each parameter has given way to its value.
struct FlowDefinition {
  Identifier name;
  QualifiedName target;
  bool is_once = false;
  QueryPtr query;
  /// Null for INSERT.
  std::shared_ptr<const AutoCdc> changes;
  /// Of INSERT, the query. Of AUTO CDC, what follows FROM or FROM SNAPSHOT.
  std::string source_sql;
  std::string version_sql;
  /// From KEYS on.
  std::string clauses_sql;

  /// The statement, for a table whose name is spelled so.
  [[nodiscard]] std::string ToSql(std::string_view table) const;
};

struct CreateFlowStatement {
  FlowDefinition flow;
};

}  // namespace lakeload
