#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/monitor.h"
#include "catalog/resolver.h"
#include "delta/snapshot.h"
#include "plan/functions/functions.h"
#include "plan/plan.h"
#include "sql/query.h"
#include "storage/storage.h"

namespace lakeload {

struct SessionObjects;
struct SourceKind;
struct StatefulQuery;

/// Of a stream: the greatest time in a column, less a delay. Rows from before it are late.
struct Watermark {
  ColumnId column = 0;
  int64_t delay_micros = 0;
  /// The time windows over that column.
  std::vector<ColumnId> windows;
};

/// What planning one statement needs. The references outlive the statement.
struct PlanContext {
  Env env;
  const Resolver& resolver;
  Monitor& monitor;
  SessionFacts session;
  /// The kinds of source that a query can read.
  std::span<const SourceKind* const> sources;
  /// Runs a plan, for arguments that must be constant but need the engine, as in `LIMIT 5 * 2`.
  std::function<Result<std::vector<Row>>(const BoundQuery&)> run;
  /// What copies of the context share.
  struct Shared {
    ColumnId last_column = 0;
    std::map<std::string, Snapshot> snapshots;
    /// Set by a running stream: what its STREAM relation gives.
    std::optional<BoundQuery> stream_rows;
    /// Whether a STREAM relation was bound.
    bool has_stream = false;
    std::optional<Watermark> watermark;
    /// Set by a stream that can keep state. BindOverStream then sets `stateful` for a query that needs it.
    bool may_keep_state = false;
    std::shared_ptr<const StatefulQuery> stateful;
    /// By name, table functions without arguments that only this statement has.
    std::map<std::string, std::shared_ptr<RowSource>> own_functions;
    /// False once something was bound that can change while all inputs stay the same, such as the time.
    bool is_repeatable = true;
    /// The queries of the views that were bound, one after the other.
    std::string view_texts;
  };
  std::shared_ptr<Shared> shared = std::make_shared<Shared>();
  /// Null outside a session's statements, as in a refresh or on an executor.
  SessionObjects* objects = nullptr;
  /// The text outlasts the session, so it may use none of those objects.
  bool is_stored = false;

  /// The same context with other names, as in a view, or with another monitor. The argument must outlive the result.
  [[nodiscard]] PlanContext With(const Resolver& other) const {
    return {env, other, monitor, session, sources, run, shared, objects, is_stored};
  }
  [[nodiscard]] PlanContext With(Monitor& other) const {
    return {env, resolver, other, session, sources, run, shared, objects, is_stored};
  }
  /// For planning anew: it has seen no table yet.
  [[nodiscard]] PlanContext Fresh() const {
    return {env, resolver, monitor, session, sources, run, std::make_shared<Shared>(), objects, is_stored};
  }

  [[nodiscard]] ColumnId NewColumn() const { return ++shared->last_column; }
  /// The same version each time, so that a statement that reads a table twice sees one state of it.
  [[nodiscard]] Result<Snapshot> LatestOf(const std::string& location) const;
};

/// Gives syntax its meaning: resolves names and types expressions by Spark's rules. Errors point into `source`.
class Binder {
 public:
  Binder(const PlanContext& context, const SqlSource& source) : context_(context), source_(source) {}

  [[nodiscard]] Result<BoundQuery> BindQuery(const Query& query) const;
  /// Its columns carry their qualifiers.
  [[nodiscard]] Result<BoundQuery> BindRelation(const Relation& relation) const;
  /// A select list, with its stars, aggregates and windows, over rows that are already bound.
  [[nodiscard]] Result<BoundQuery> BindSelectList(const std::vector<SelectItem>& items, BoundQuery input,
                                                  const std::optional<Expr>& where = {}) const;

  /// An expression over these columns. It may hold subqueries, but no aggregate or window.
  [[nodiscard]] Result<TypedExpr> BindExpr(const Expr& expr, std::span<const BoundColumn> columns) const;
  /// The same, as a BOOLEAN.
  [[nodiscard]] Result<TypedExpr> BindCondition(const Expr& expr, std::span<const BoundColumn> columns) const;
  /// The value of an expression without columns, cast to `type`.
  [[nodiscard]] Result<Value> BindConstant(const Expr& expr, const DataType& type) const;

 private:
  const PlanContext& context_;
  const SqlSource& source_;
};

/// All columns of a source.
BoundQuery ScanOf(const PlanContext& context, std::shared_ptr<RowSource> source,
                  const std::vector<std::string>& qualifier = {});
/// The rows of `input` as these expressions, under the names of `names`.
BoundQuery Projected(const PlanContext& context, PlanPtr input, TypedExprs exprs,
                     const std::vector<std::string>& names);
/// Of an expression without columns.
Result<Value> Evaluate(const PlanContext& context, const TypedExpr& expr);

}  // namespace lakeload
