#include "plan/plan_text.h"

#include <array>
#include <map>
#include <utility>

#include "base/text.h"
#include "plan/table_source.h"

namespace lakeload {
namespace {

class PlanPrinter {
 public:
  Status Print(const PlanNode& node, size_t depth) {
    below_.clear();
    const std::string line =
        TRY(std::visit([this](const auto& step) -> Result<std::string> { return Line(step); }, node.step));
    text_.append(2 * depth, ' ').append(line).append("\n");
    std::vector<PlanPtr> inputs = node.inputs;
    inputs.append_range(below_);
    for (const PlanPtr& input : inputs) TRY(Print(*input, depth + 1));
    return {};
  }

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  void AddSubqueries(const TypedExpr& expr) {
    if (expr.plan) return below_.push_back(expr.plan);
    for (const TypedExpr& arg : expr.args) AddSubqueries(arg);
  }

  static Result<std::string> Line(const PlanNode::Scan& scan) {
    const std::string rows = Format("about {} rows", TRY(scan.source->EstimateRows()));
    const auto* table = dynamic_cast<const TableSource*>(scan.source.get());
    if (table == nullptr) return Format("Scan ({}): {}", Join(FieldNames(scan.source->schema()), ", "), rows);
    return Format("Scan {} at version {}: {} of {} files, {}", table->table().location(), table->table().version(),
                  table->candidates().size(), table->files().size(), rows);
  }
  static std::string Line(const PlanNode::Values& values) {
    return Format("Values: {} rows", values.columns.empty() ? 1 : values.rows.size());
  }
  std::string Line(const PlanNode::Filter& filter) {
    AddSubqueries(filter.condition);
    return "Filter";
  }
  std::string Line(const PlanNode::Extend& extend) {
    bool has_window = false;
    for (const NamedExpr& column : extend.columns) {
      AddSubqueries(column.expr);
      has_window |= column.expr.Contains(TypedKind::kWindow);
    }
    return Format("{}: {} columns", has_window ? "Window" : "Compute", extend.columns.size());
  }
  std::string Line(const PlanNode::Aggregate& groups) {
    for (const NamedExpr& aggregate : groups.aggregates) AddSubqueries(aggregate.expr);
    return Format("Aggregate: {} keys, {} aggregates", groups.keys.size(), groups.aggregates.size());
  }
  std::string Line(const PlanNode::Join& join) {
    static constexpr std::array kKinds = {"inner", "cross", "left", "right", "full", "semi", "anti"};
    AddSubqueries(join.condition);
    return Format("Join: {}{}", kKinds.at(std::to_underlying(join.kind)), join.lateral ? ", lateral" : "");
  }
  std::string Line(const PlanNode::Unnest& unnest) {
    AddSubqueries(unnest.array.expr);
    return "Generate";
  }
  static std::string Line(const PlanNode::Combine& combine) {
    static constexpr std::array kKinds = {"Union", "Intersect", "Except"};
    return Format("{}{}", kKinds.at(std::to_underlying(combine.kind)), combine.all ? " all" : "");
  }
  static std::string Line(const PlanNode::Sort& sort) {
    const std::string limit = sort.limit ? Format(": {} rows", *sort.limit) : "";
    return (sort.keys.empty() ? "Limit" : "Sort") + limit;
  }
  static std::string Line(const PlanNode::Keep& keep) { return keep.distinct ? "Distinct" : "Project"; }
  std::string Line(const PlanNode::Reference& reference) {
    const auto [known, is_new] = common_rows_.try_emplace(reference.rows.get(), common_rows_.size() + 1);
    if (is_new) below_.push_back(reference.rows->plan);
    return Format("Common rows {}{}", known->second, is_new ? "" : ", as above");
  }

  std::string text_;
  // The plans that the current step holds, besides its inputs.
  std::vector<PlanPtr> below_;
  std::map<const CommonRows*, size_t> common_rows_;
};

}  // namespace

Result<std::string> PlanText(const PlanNode& plan) {
  PlanPrinter printer;
  TRY(printer.Print(plan, 0));
  return printer.text();
}

}  // namespace lakeload
