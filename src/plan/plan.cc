#include "plan/plan.h"

#include <arrow/record_batch.h>

#include <algorithm>

namespace lakeload {
namespace {

struct FunctionSource final : RowSource {
  FunctionSource(Schema schema, int64_t estimated_rows, size_t count, PartOpener opener)
      : columns(std::move(schema)), rows(estimated_rows), parts(count), open(std::move(opener)) {}

  [[nodiscard]] const Schema& schema() const override { return columns; }
  Result<int64_t> EstimateRows() override { return rows; }
  Result<SourceParts> Read(std::vector<size_t> picks) override {
    return SourceParts{parts, [this, picks = std::move(picks)](size_t part) { return open(part, picks); }};
  }

  Schema columns;
  int64_t rows;
  size_t parts;
  PartOpener open;
};

// Whether leaving out rows of this input, which the condition rejects, changes no row that it accepts.
bool PassesThrough(const PlanNode& node, size_t input) {
  if (const auto* join = std::get_if<PlanNode::Join>(&node.step)) {
    if (join->kind == JoinKind::kInner || join->kind == JoinKind::kCross) return true;
    return join->kind != JoinKind::kFull && input == (join->kind == JoinKind::kRight ? 1 : 0);
  }
  if (const auto* extend = std::get_if<PlanNode::Extend>(&node.step)) {
    return std::ranges::none_of(extend->columns,
                                [](const NamedExpr& column) { return column.expr.Contains(TypedKind::kWindow); });
  }
  if (const auto* keep = std::get_if<PlanNode::Keep>(&node.step)) return keep->keys.empty();
  if (const auto* sort = std::get_if<PlanNode::Sort>(&node.step)) return !sort->limit && sort->offset == 0;
  return !std::holds_alternative<PlanNode::Aggregate>(node.step) &&
         !std::holds_alternative<PlanNode::Combine>(node.step);
}

void RestrictScans(PlanNode& node, const std::shared_ptr<const TypedExpr>& condition) {
  if (const auto* scan = std::get_if<PlanNode::Scan>(&node.step)) scan->source->Restrict(*condition, scan->columns);
  if (auto* reference = std::get_if<PlanNode::Reference>(&node.step)) reference->conditions.push_back(condition);
  for (size_t input = 0; input < node.inputs.size(); ++input) {
    if (PassesThrough(node, input)) RestrictScans(*node.inputs[input], condition);
  }
}

void AddColumnsOf(const PlanNode& node, std::set<ColumnId>& ids) {
  const auto add = [&](const std::vector<NamedExpr>& columns) {
    for (const NamedExpr& column : columns) ids.insert(column.id);
  };
  const bool keeps_inputs = std::visit(
      [&]<typename Step>(const Step& step) {
        if constexpr (std::is_same_v<Step, PlanNode::Aggregate>) {
          add(step.keys);
          add(step.aggregates);
          return false;
        } else if constexpr (std::is_same_v<Step, PlanNode::Extend>) {
          add(step.columns);
        } else if constexpr (requires { step.columns; }) {
          ids.insert_range(step.columns);
          return false;
        }
        return true;
      },
      node.step);
  for (const PlanPtr& input : node.inputs) {
    if (keeps_inputs) AddColumnsOf(*input, ids);
  }
}

}  // namespace

std::shared_ptr<RowSource> SourceFrom(Schema schema, int64_t estimated_rows, size_t parts, PartOpener open) {
  return std::make_shared<FunctionSource>(std::move(schema), estimated_rows, parts, std::move(open));
}

std::shared_ptr<RowSource> SourceOfBatches(Schema schema, std::vector<BatchPtr> batches) {
  int64_t rows = 0;
  for (const BatchPtr& batch : batches) rows += batch->num_rows();
  return SourceFrom(std::move(schema), rows, 1,
                    [batches = std::move(batches)](size_t, std::span<const size_t> columns) {
                      return SelectColumns(StreamOf(batches), columns);
                    });
}

std::string OrderSuffix(bool descending, bool nulls_first) {
  return Format(" {} NULLS {}", descending ? "DESC" : "ASC", nulls_first ? "FIRST" : "LAST");
}

std::set<ColumnId> ColumnsOf(const PlanNode& node) {
  std::set<ColumnId> ids;
  AddColumnsOf(node, ids);
  return ids;
}

size_t HeightOf(const PlanNode& node) {
  const auto* reference = std::get_if<PlanNode::Reference>(&node.step);
  size_t height = reference != nullptr ? reference->height : 0;
  for (const PlanPtr& input : node.inputs) height = std::max(height, HeightOf(*input));
  return height + 1;
}

PlanPtr FilterPlan(PlanPtr input, TypedExpr condition) {
  RestrictScans(*input, std::make_shared<const TypedExpr>(condition));
  return MakePlan(PlanNode::Filter{std::move(condition)}, {std::move(input)});
}

void InlineReference(PlanNode& node) {
  const PlanNode::Reference reference = std::get<PlanNode::Reference>(std::move(node.step));
  node = *reference.rows->plan;
  for (const std::shared_ptr<const TypedExpr>& condition : reference.conditions) RestrictScans(node, condition);
}

Schema BoundQuery::ToSchema() const {
  Schema schema;
  for (const BoundColumn& column : columns) schema.push_back({column.name, column.type});
  return schema;
}

}  // namespace lakeload
