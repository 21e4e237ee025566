#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "plan/binder.h"
#include "plan/table_source.h"
#include "sql/changes.h"

namespace lakeload {

/// What INSERT, DELETE, UPDATE or MERGE does to one version of a table. Each query runs once, so a volatile expression
/// or a source that changes cannot give two answers.
struct ChangePlan {
  enum class Replaces : uint8_t { kNothing, kAll, kWrittenPartitions };
  /// The first columns of `edits`. The table's follow, unless every action is a DELETE.
  enum EditColumn : uint8_t { kFile, kRow, kAction, kFirstValue };

  Replaces replaces = Replaces::kNothing;
  /// The table's columns.
  std::optional<BoundQuery> inserts;
  /// A row for each RowAction, with the position in `target` of the row that it deletes or updates.
  std::optional<BoundQuery> edits;
  std::shared_ptr<TableSource> target;
  /// Whether `edits` may name a row twice.
  bool allows_repeats = false;
  /// Whether one of these files, had the table held it, could have changed `edits`.
  std::function<Result<bool>(std::vector<AddFile>)> would_read;
};

/// The references outlive the plan.
struct ChangedTable {
  const PlanContext& context;
  const SqlSource& source;
  Snapshot snapshot;
  /// Its alias, else its full name.
  std::vector<std::string> qualifier;
};

Result<ChangePlan> PlanChange(const ChangedTable& table, const InsertStatement& statement);
Result<ChangePlan> PlanChange(const ChangedTable& table, const DeleteStatement& statement);
Result<ChangePlan> PlanChange(const ChangedTable& table, const UpdateStatement& statement);
Result<ChangePlan> PlanChange(const ChangedTable& table, const MergeStatement& statement);

/// Indices in the table's schema. An update leaves the other columns as they are.
struct UpsertColumns {
  std::vector<size_t> keys;
  /// A row is updated only if one of these differs.
  std::vector<size_t> compared;
  /// These are updated with it, as the time of the load is.
  std::vector<size_t> copied;
};
/// Inserts each of `rows`, which have the table's columns, or updates the row that has its keys. It reads them once
/// now, and fails if two have the same keys.
Result<ChangePlan> PlanUpsert(const ChangedTable& table, const BoundQuery& rows, const UpsertColumns& columns);

// What plan_insert.cc and plan_edit.cc share.

/// Deletes the rows that meet the condition.
Result<ChangePlan> PlanDeletion(const ChangedTable& table,
                                const std::function<Result<TypedExpr>(std::span<const BoundColumn>)>& condition);
/// The index of a column, or of a struct's field.
Result<size_t> FieldNamed(const SqlSource& source, const Schema& fields, const std::string& name, SourceSpan span);
/// An expression over `columns`, or DEFAULT, as a value for `field`.
Result<TypedExpr> BindValue(const ChangedTable& table, const Expr& value, std::span<const BoundColumn> columns,
                            const Field& field, bool by_name);

}  // namespace lakeload
