#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "delta/snapshot.h"
#include "plan/bind/named_queries.h"
#include "plan/binder.h"

// What the files of the binder share.

namespace lakeload {

/// An item of a select list, which other clauses may use by its name.
struct SelectedExpr {
  std::string name;
  TypedExpr expr;
  SourceSpan span;
};

/// The names that an expression can use.
struct Scope {
  std::span<const BoundColumn> columns;
  std::span<const SelectedExpr> aliases;
  /// In HAVING and ORDER BY, outside aggregates, an alias hides a column.
  bool aliases_first = false;
  const Scope* outer = nullptr;
  /// Set at the border of a subquery, to collect the columns that it takes from outside.
  TypedExprs* correlated = nullptr;
  /// Set where the aliases are a function's parameters, before which its name may stand.
  std::string_view function;
};

/// A common table expression, and those that were in reach where it stands.
struct CommonTableLink {
  const CommonTable* table = nullptr;
  const CommonTableLink* previous = nullptr;
  NamedQueries::Entry* entry = nullptr;
};

/// Where in a statement the binder is. Cheap to copy.
struct Frame {
  const PlanContext& context;
  const SqlSource& source;
  NamedQueries& named_queries;
  const CommonTableLink* common_tables = nullptr;
  /// Of the queries around this one.
  const Scope* outer = nullptr;
  std::span<const NamedWindow> windows;
  /// Views and common tables nest more deeply than any one text shows.
  int depth = 0;

  template <typename T>
  [[nodiscard]] Result<T> At(SourceSpan span, Result<T> result) const {
    return source.At(span, std::move(result));
  }
};

// expressions.cc. These allow aggregates and windows, unless they say otherwise.
Result<TypedExpr> BindExpr(const Frame& frame, const Scope& scope, const Expr& expr);
Result<TypedExpr> BindRowExpr(const Frame& frame, const Scope& scope, const Expr& expr);
Result<TypedExpr> AsCondition(const Frame& frame, SourceSpan span, TypedExpr expr);
Result<Value> BindConstant(const Frame& frame, const Expr& expr, const DataType& type);
/// Gives an expression the signature of `name` applied to `args`.
TypedExpr Signed(TypedExpr expr, std::string_view name, std::span<const uint64_t> args);

// names.cc
Result<TypedExpr> BindColumn(const Frame& frame, const Scope& scope, const Expr& column);
Result<std::vector<SelectedExpr>> ExpandStar(const Frame& frame, const Scope& scope, const Expr& star);
Result<TypedExpr> BindField(const Frame& frame, SourceSpan span, TypedExpr parent, const std::string& name);
/// What Spark calls a result column that has no alias.
std::string DefaultName(const Expr& expr);
TypedExpr SignedRef(const BoundColumn& column);
/// Whether `path` is the column's name, perhaps with its table before it.
bool IsNamed(const BoundColumn& column, std::span<const std::string> path);

// calls.cc
/// Of a generator, its array.
Result<TypedExpr> BindCall(const Frame& frame, const Scope& scope, const Expr& call);
bool IsGenerator(const Expr& expr);
/// Adds to `plan` a row for each element of a generator's array, and returns the new columns.
Result<std::vector<BoundColumn>> Generate(const Frame& frame, const Expr& call, TypedExpr array, bool outer,
                                          std::span<const Identifier> aliases, PlanPtr& plan);

// sql_functions.cc. Nothing if no function that is written in SQL has the name.
Result<std::optional<TypedExpr>> BindSqlFunction(const Frame& frame, const Scope& scope, const Expr& call,
                                                 bool only_temporary);
Result<std::optional<BoundQuery>> BindSqlTableFunction(const Frame& frame, const Expr& call);

// pivot.cc. For a block with a PIVOT or UNPIVOT.
Result<BoundQuery> BindPivot(const Frame& frame, const SelectBlock& select, BoundQuery input);

// relations.cc
Result<BoundQuery> BindRelation(const Frame& frame, const Relation& relation);
Status Rename(const Frame& frame, std::span<const Identifier> aliases, std::vector<BoundColumn>& columns);

// event_time.cc. Each adds its step to `rows`.
Status BindWatermark(const Frame& frame, const Relation::Watermark& watermark, BoundQuery& rows);
Status BindDeduplication(const Frame& frame, SourceSpan span, const Relation::Deduplication& deduplication,
                         BoundQuery& rows);
/// If the block calls `window(time, ...)`, gives `rows` the column `window`, and returns the block with that in its
/// place.
Result<std::optional<SelectBlock>> BindTimeWindow(const Frame& frame, const SelectBlock& select, BoundQuery& rows);

// table_functions.cc
Result<BoundQuery> BindTableFunction(const Frame& frame, const Expr& call);

// select.cc. With `order_by`, the plan ends in a Sort. `in_from` passes hidden columns on to the query around it.
Result<BoundQuery> BindSelect(const Frame& frame, const SelectBlock& select, BoundQuery input,
                              std::span<const SortKey> order_by, bool in_from = false);

// queries.cc
Result<BoundQuery> BindQuery(const Frame& around, const Query& query, bool in_from = false);

// ledger_sources.cc
/// `load_history`: the newest load of each file.
Result<std::shared_ptr<RowSource>> OpenLoadHistory(const Snapshot& table);
/// `load_rejects`: the records that those loads rejected.
Result<std::shared_ptr<RowSource>> OpenLoadRejects(const Snapshot& table);
/// cloud_files_state: the files that one stream, or any, has put in the table.
Result<std::shared_ptr<RowSource>> OpenStreamFiles(const Snapshot& table, const std::optional<std::string>& stream_id);

}  // namespace lakeload
