#include "plan/bind/named_queries.h"

#include <algorithm>

#include "plan/bind/frame.h"
#include "plan/expr_walk.h"
#include "plan/table_source.h"

namespace lakeload {
namespace {

// Of text that is planned again. Past the first, all that can be shared is; past the second, the statement is refused.
constexpr size_t kFreelyRepeatedBytes = size_t{64} << 10;
constexpr size_t kMostRepeatedBytes = size_t{1} << 20;
constexpr int64_t kMostCopiedNodes = 500'000;
constexpr int kMostRepeatedScans = 4;

bool IsRepeatable(const TypedExpr& expr) {
  return !IsVolatile(expr) && !expr.Contains(TypedKind::kWindow) && !expr.Contains(TypedKind::kSubquery);
}

// Aggregates, windows and limits may depend on the order in which threads read, and only a table has a version that
// holds still.
bool IsRepeatable(const PlanNode& node, int& scans) {
  const auto all = [](const auto& items, auto expr_of) {
    return std::ranges::all_of(items, [](const TypedExpr& expr) { return IsRepeatable(expr); }, expr_of);
  };
  const auto check = [&]<typename Step>(const Step& step) {
    if constexpr (std::is_same_v<Step, PlanNode::Scan>) {
      return dynamic_cast<const TableSource*>(step.source.get()) != nullptr;
    } else if constexpr (std::is_same_v<Step, PlanNode::Values>) {
      return std::ranges::all_of(step.rows, [&](const TypedExprs& row) { return all(row, std::identity()); });
    } else if constexpr (std::is_same_v<Step, PlanNode::Filter> || std::is_same_v<Step, PlanNode::Join>) {
      return IsRepeatable(step.condition);
    } else if constexpr (std::is_same_v<Step, PlanNode::Extend>) {
      return all(step.columns, &NamedExpr::expr);
    } else if constexpr (std::is_same_v<Step, PlanNode::Unnest>) {
      return IsRepeatable(step.array.expr);
    } else if constexpr (std::is_same_v<Step, PlanNode::Sort>) {
      return !step.limit && step.offset == 0;
    } else if constexpr (std::is_same_v<Step, PlanNode::Keep>) {
      return step.keys.empty();
    } else {
      return std::is_same_v<Step, PlanNode::Combine>;
    }
  };
  if (node.inputs.empty() && ++scans > kMostRepeatedScans) return false;
  return std::visit(check, node.step) &&
         std::ranges::all_of(node.inputs, [&](const PlanPtr& input) { return IsRepeatable(*input, scans); });
}

BoundQuery ReferTo(const NamedQueries::Entry& entry, std::vector<BoundColumn> columns) {
  PlanNode::Reference reference{.rows = entry.rows, .height = entry.height};
  for (const BoundColumn& column : columns) reference.columns.push_back(column.id);
  return {MakePlan(std::move(reference)), std::move(columns)};
}

}  // namespace

NamedQueries::Entry& NamedQueries::EntryOfView(const std::string& name) {
  Entry*& entry = views_[name];
  if (entry == nullptr) entry = &NewEntry();
  return *entry;
}

Result<BoundQuery> NamedQueries::Use(const Frame& frame, Entry& entry, size_t text_bytes, const BindBody& bind) {
  ++entry.uses;
  if (entry.rows) {
    entry.first_use = nullptr;
    std::vector<BoundColumn> columns = entry.columns;
    for (BoundColumn& column : columns) column.id = frame.context.NewColumn();
    return ReferTo(entry, std::move(columns));
  }
  if (entry.uses > 1) repeated_bytes_ += text_bytes;
  if (repeated_bytes_ > kMostRepeatedBytes) {
    return Fail(
        "STATEMENT_TOO_COMPLEX",
        "Over 1 MiB of views and common tables would be planned again for their uses. Store a step in a table.");
  }
  TypedExprs correlated;
  const Scope border{.outer = frame.outer, .correlated = &correlated};
  Frame inner = frame;
  inner.outer = &border;
  const bool had_stream = frame.context.shared->has_stream;
  Result<BoundQuery> query = bind(inner);
  const bool streams = frame.context.shared->has_stream && !had_stream;
  // Its rows differ with the row of the query around it, or are the batch that a stream must find in the plan.
  if (!query || !correlated.empty() || streams) return query;
  int scans = 0;
  if (repeated_bytes_ <= kFreelyRepeatedBytes && IsRepeatable(*query->plan, scans)) return query;

  CommonRows rows{query->plan};
  for (const BoundColumn& column : query->columns) rows.columns.push_back(column.id);
  entry.rows = std::make_shared<const CommonRows>(std::move(rows));
  entry.columns = query->columns;
  entry.height = HeightOf(*query->plan);
  BoundQuery first = ReferTo(entry, entry.columns);
  entry.first_use = first.plan;
  referenced_.push_back(&entry);
  return first;
}

Status NamedQueries::CountCopy(const TypedExpr& expr) {
  copied_nodes_ += CountNodes(expr) - 1;
  if (copied_nodes_ <= kMostCopiedNodes) return {};
  return Fail("STATEMENT_TOO_COMPLEX",
              "With its aliases written out, the statement has over {} parts. Split it into steps.", kMostCopiedNodes);
}

void NamedQueries::InlineSingleUses() {
  for (const Entry* entry : referenced_) {
    if (entry->first_use) InlineReference(*entry->first_use);
  }
}

}  // namespace lakeload
