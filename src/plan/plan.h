#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "plan/typed_expr.h"
#include "sql/query.h"
#include "types/batch_stream.h"

namespace lakeload {

/// A read that is divided into parts, which several threads may open and read at once.
struct SourceParts {
  size_t count = 0;
  std::function<Result<StreamPtr>(size_t part)> open;
  /// If set, the same for the engine's scan alone: a STRING column may be a dictionary array, whatever the schema says.
  std::function<Result<StreamPtr>(size_t part)> open_encoded;
};

/// Rows from outside the engine: a table, files, or batches in memory.
class RowSource {
 public:
  virtual ~RowSource() = default;

  [[nodiscard]] virtual const Schema& schema() const = 0;
  /// Tells that only rows for which `condition` holds are needed. `columns` are the ids that it uses for the schema's.
  virtual void Restrict(const TypedExpr& /*condition*/, std::span<const ColumnId> /*columns*/) {}
  [[nodiscard]] virtual Result<int64_t> EstimateRows() = 0;
  /// The batches hold the columns with these indices, which may be none. Called from any thread, and perhaps again.
  [[nodiscard]] virtual Result<SourceParts> Read(std::vector<size_t> columns) = 0;
};

/// Opens one part of a source, with only these columns.
using PartOpener = std::function<Result<StreamPtr>(size_t part, std::span<const size_t> columns)>;
std::shared_ptr<RowSource> SourceFrom(Schema schema, int64_t estimated_rows, size_t parts, PartOpener open);
std::shared_ptr<RowSource> SourceOfBatches(Schema schema, std::vector<BatchPtr> batches);

struct NamedExpr {
  ColumnId id = 0;
  TypedExpr expr;
};

struct OrderedColumn {
  ColumnId id = 0;
  bool descending = false;
  bool nulls_first = true;
};

/// ` DESC NULLS LAST` and the like, for a form.
std::string OrderSuffix(bool descending, bool nulls_first);

/// The rows of a view or a common table expression, which are computed once however often a statement uses them.
struct CommonRows {
  PlanPtr plan;
  std::vector<ColumnId> columns;
};

/// One step of a query. Its expressions use the columns of its inputs and, in a subquery, those around it.
struct PlanNode {
  struct Scan {
    std::shared_ptr<RowSource> source;
    std::vector<ColumnId> columns;
  };
  /// Without columns, one row.
  struct Values {
    std::vector<ColumnId> columns;
    std::vector<TypedExprs> rows;
  };
  struct Filter {
    TypedExpr condition;
  };
  /// Adds columns to those of its input. They may hold windows.
  struct Extend {
    std::vector<NamedExpr> columns;
  };
  struct Aggregate {
    /// Columns of the input, under the ids that they have in the result.
    std::vector<NamedExpr> keys;
    /// Indices of the keys in each grouping set. Empty for a plain GROUP BY.
    std::vector<std::vector<size_t>> sets;
    std::vector<NamedExpr> aggregates;
  };
  struct Join {
    JoinKind kind = JoinKind::kInner;
    TypedExpr condition;
    /// The right input may use the left one's columns.
    bool lateral = false;
  };
  /// A row for each element of an array, which becomes a column beside those of the input.
  struct Unnest {
    NamedExpr array;
    /// Keeps a row, with a NULL element, where there is none.
    bool outer = false;
  };
  struct Combine {
    SetOperation::Kind kind = SetOperation::Kind::kUnion;
    bool all = false;
    std::vector<ColumnId> columns;
    /// For each input, those of its columns that go into `columns`.
    std::vector<std::vector<ColumnId>> input_columns;
  };
  struct Sort {
    std::vector<OrderedColumn> keys;
    std::optional<int64_t> limit;
    int64_t offset = 0;
  };
  /// Keeps only these columns.
  struct Keep {
    std::vector<ColumnId> columns;
    bool distinct = false;
    /// With `distinct`: if any, rows count as equal when they agree in these.
    std::vector<ColumnId> keys;
    /// In a stream, a key is forgotten once the watermark has passed it by its delay.
    bool is_within_watermark = false;
  };

  /// One use of common rows, under column ids of its own. It has no input.
  struct Reference {
    std::shared_ptr<const CommonRows> rows;
    std::vector<ColumnId> columns;
    /// Of the filters above. They restrict the scans within if this turns out to be the only use.
    std::vector<std::shared_ptr<const TypedExpr>> conditions;
    /// Of the plan of `rows`.
    size_t height = 0;
  };

  std::variant<Scan, Values, Filter, Extend, Aggregate, Join, Unnest, Combine, Sort, Keep, Reference> step;
  std::vector<PlanPtr> inputs;
};

template <typename Step>
PlanPtr MakePlan(Step step, std::vector<PlanPtr> inputs = {}) {
  return std::make_shared<PlanNode>(std::move(step), std::move(inputs));
}

std::set<ColumnId> ColumnsOf(const PlanNode& node);
size_t HeightOf(const PlanNode& node);

/// A Filter that also lets the scans below it skip files. Each scan must have only one place in a plan.
PlanPtr FilterPlan(PlanPtr input, TypedExpr condition);
/// Puts the plan of its rows in the place of a Reference that is their only use, and has their column ids.
void InlineReference(PlanNode& node);

/// A column as names can reach it.
struct BoundColumn {
  std::string name;
  DataType type;
  ColumnId id = 0;
  /// The alias or the full name of its table. Any tail of it may stand before the column's name.
  std::vector<std::string> qualifier;
  /// Left out of `*`, and found by its bare name only if no other column has it.
  bool hidden = false;

  [[nodiscard]] TypedExpr Ref() const { return ColumnRef(id, type); }
};

struct BoundQuery {
  PlanPtr plan;
  /// The result, among the plan's columns.
  std::vector<BoundColumn> columns;

  [[nodiscard]] Schema ToSchema() const;
};

}  // namespace lakeload
