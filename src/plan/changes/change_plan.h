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
  /// If there are any, a row is updated only where one of these differs.
  std::vector<size_t> compared;
  /// These are updated with it, as the time of the load is.
  std::vector<size_t> copied;
};
/// Inserts each of `rows`, or updates the row that has its keys, or deletes that if `deletes` holds for it. They have
/// the table's columns first, and no keys twice. Only `files` of the table are looked at.
Result<ChangePlan> PlanUpsert(const ChangedTable& table, std::vector<AddFile> files, const BoundQuery& rows,
                              const UpsertColumns& columns, const TypedExpr& deletes);
/// Whether two rows have the same values in these columns. It reads them now.
Result<bool> HasRepeatedKeys(const PlanContext& context, const BoundQuery& rows, std::span<const size_t> keys);
/// The condition that both have the same values in these columns. NULL equals NULL here.
TypedExpr AgreeIn(std::span<const size_t> slots, std::span<const BoundColumn> left, std::span<const BoundColumn> right);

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
