#include "plan/changes/zorder.h"

#include <algorithm>

#include "base/text.h"
#include "plan/row_function.h"
#include "plan/table_source.h"

namespace lakeload {
namespace {

constexpr size_t kMostColumns = 16;
constexpr int64_t kSampleRows = 8192;

struct KeyedScan {
  BoundQuery rows;
  TypedExprs keys;
};

Result<KeyedScan> ScanWithKeys(const PlanContext& context, const SqlSource& source, const Snapshot& table,
                               const std::vector<AddFile>& files, std::span<const QualifiedName> columns) {
  KeyedScan scan{ScanOf(context, TRY(TableSource::Open(table, files)))};
  for (const QualifiedName& name : columns) {
    const Expr column{.kind = ExprKind::kColumn, .span = name.span, .path = name.parts};
    const TypedExpr& key = scan.keys.emplace_back(TRY(Binder(context, source).BindExpr(column, scan.rows.columns)));
    if (std::ranges::any_of(table.metadata().partition_columns,
                            [&](const std::string& each) { return EqualsIgnoreCase(each, name.parts[0]); })) {
      return source.FailAt(name.span, "DELTA_ZORDERING_ON_PARTITION_COLUMN",
                           "A partition column has one value in each file already.");
    }
    if (key.type.IsNested()) {
      return source.FailAt(name.span, "DELTA_ZORDERING_ON_COLUMN_WITHOUT_STATS",
                           "Files have no statistics for the type {}.", key.type.ToSql());
    }
    if (scan.keys.size() > kMostColumns)
      return source.FailAt(name.span, "TOO_MANY_COLUMNS", "ZORDER BY takes up to {} columns.", kMostColumns);
  }
  return scan;
}

// Of each key, in order.
Result<std::vector<Row>> Sample(const PlanContext& context, const KeyedScan& scan) {
  const ColumnId draw = context.NewColumn();
  PlanPtr plan = MakePlan(PlanNode::Extend{{{draw, Form(TypeKind::kDouble, "random()", {})}}}, {scan.rows.plan});
  plan = MakePlan(PlanNode::Sort{.keys = {{draw}}, .limit = kSampleRows}, {plan});
  std::vector<Row> samples(scan.keys.size());
  for (Row& row : TRY(context.run(Projected(context, plan, scan.keys, std::vector<std::string>(samples.size()))))) {
    for (size_t i = 0; i < row.size(); ++i) samples[i].push_back(std::move(row[i]));
  }
  for (Row& sample : samples) std::ranges::sort(sample);
  return samples;
}

// Interleaves the bits of the values' ranks, so that each column counts alike however its values are spread.
int64_t ZValue(const Operands& values, const std::vector<Row>& samples) {
  const size_t bits = std::min<size_t>(12, 63 / values.size());
  uint64_t z = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    const auto below = static_cast<uint64_t>(std::ranges::lower_bound(samples[i], values[i]) - samples[i].begin());
    const uint64_t rank = (below << bits) / (samples[i].size() + 1);
    for (size_t bit = 0; bit < bits; ++bit) z |= ((rank >> bit) & 1) << ((bit * values.size()) + i);
  }
  return static_cast<int64_t>(z);
}

}  // namespace

Result<BoundQuery> PlanZOrder(const PlanContext& context, const SqlSource& source, const Snapshot& table,
                              const std::vector<AddFile>& files, std::span<const QualifiedName> columns) {
  KeyedScan scan = TRY(ScanWithKeys(context, source, table, files, columns));
  TypedExpr key = scan.keys[0];
  if (scan.keys.size() > 1 && !files.empty()) {
    const auto z = [samples = TRY(Sample(context, scan))](const Operands& row) { return ZValue(row, samples); };
    key = RowByRow(TypeKind::kLong, scan.keys, context.session.zone, {.takes_nulls = true}, Writing(z));
  }
  const ColumnId id = context.NewColumn();
  scan.rows.plan =
      MakePlan(PlanNode::Sort{.keys = {{id}}}, {MakePlan(PlanNode::Extend{{{id, std::move(key)}}}, {scan.rows.plan})});
  return std::move(scan.rows);
}

}  // namespace lakeload
