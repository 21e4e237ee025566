#include "flow/state/view_batch.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "delta/data_files.h"
#include "flow/state/partial_aggregate.h"
#include "plan/stream_query.h"
#include "types/merge.h"

namespace lakeload {
namespace {

using Json = nlohmann::json;

constexpr auto kView = "view";

std::string Digest(const std::string& text) { return std::to_string(XXH3_64bits(text.data(), text.size())); }

bool HasSubquery(const std::vector<NamedExpr>& columns) {
  return std::ranges::any_of(columns,
                             [](const NamedExpr& column) { return column.expr.Contains(TypedKind::kSubquery); });
}

// Adds its scans. False if it reads anything but tables, or reads them out of sight.
bool CollectScans(const PlanNode& node, std::vector<const PlanNode*>& scans) {
  const bool is_plain = std::visit(
      [&]<typename Step>(const Step& step) {
        if constexpr (std::is_same_v<Step, PlanNode::Scan>) {
          scans.push_back(&node);
          return dynamic_cast<const TableSource*>(step.source.get()) != nullptr;
        } else if constexpr (std::is_same_v<Step, PlanNode::Extend>) {
          return !HasSubquery(step.columns);
        } else if constexpr (std::is_same_v<Step, PlanNode::Unnest>) {
          return !HasSubquery({step.array});
        } else if constexpr (requires { step.condition; }) {
          return !step.condition.Contains(TypedKind::kSubquery);
        } else {
          return std::is_same_v<Step, PlanNode::Keep>;
        }
      },
      node.step);
  return is_plain &&
         std::ranges::all_of(node.inputs, [&](const PlanPtr& input) { return CollectScans(*input, scans); });
}

const TableSource& SourceOf(const PlanNode& scan) {
  return static_cast<const TableSource&>(*std::get<PlanNode::Scan>(scan.step).source);
}

// The first aggregate that can be kept up to date, and the scans below it.
const PlanNode* FindAggregate(const PlanContext& planning, const PlanNode& node, std::vector<const PlanNode*>& scans) {
  const auto* aggregate = std::get_if<PlanNode::Aggregate>(&node.step);
  scans.clear();
  if (aggregate != nullptr && aggregate->sets.empty() && !HasSubquery(aggregate->aggregates) &&
      CollectScans(*node.inputs[0], scans)) {
    const PartialAggregate partial(planning, *aggregate);
    const auto is_storable = [](const Field& column) {
      return !column.type.IsInterval() && VoidAsString(column.type) == column.type;
    };
    if (partial.is_compact() && !partial.schema().empty() && std::ranges::all_of(partial.schema(), is_storable))
      return &node;
  }
  const auto* join = std::get_if<PlanNode::Join>(&node.step);
  for (const PlanPtr& input : node.inputs) {
    if (const PlanNode* found = FindAggregate(planning, *input, scans)) return found;
    // Its right side may depend on each row of the left.
    if (join != nullptr && join->lateral) break;
  }
  return nullptr;
}

// The files that the scan has and that version had not. Nothing if the table has changed in any other way.
Result<std::optional<std::vector<AddFile>>> AppendedSince(const TableSource& source, const Json& position) {
  const Snapshot& now = source.table();
  if (position.at("id") != now.metadata().id || position.at("version") > now.version()) return std::nullopt;
  if (position.at("version") == now.version()) return std::vector<AddFile>();
  const Result<Snapshot> before = now.AtVersion(position.at("version"));
  if (!before || before->metadata().schema_json != now.metadata().schema_json) return std::nullopt;
  const auto key_of = [](const AddFile& file) { return FileKey(file.path, file.deletion_vector); };
  std::set<std::string> old;
  for (const AddFile& file : TRY(before->Files())) old.insert(key_of(file));
  if (std::ranges::count_if(source.files(), [&](const AddFile& file) { return old.contains(key_of(file)); }) !=
      std::ssize(old))
    return std::nullopt;
  std::vector<AddFile> appended;
  for (const size_t index : source.candidates()) {
    if (!old.contains(key_of(source.files()[index]))) appended.push_back(source.files()[index]);
  }
  return appended;
}

// The rows that the aggregate's input has gained since those positions. Null if they cannot be told.
Result<PlanPtr> GainedRows(const PlanPtr& input, const std::vector<const PlanNode*>& scans, const Json& positions) {
  if (positions.size() != scans.size()) return nullptr;
  const PlanNode* grown = nullptr;
  std::vector<AddFile> files;
  for (size_t i = 0; i < scans.size(); ++i) {
    std::optional<std::vector<AddFile>> appended = TRY(AppendedSince(SourceOf(*scans[i]), positions[i]));
    if (!appended || (!appended->empty() && (grown != nullptr || !IsLinearIn(input, SourceOf(*scans[i])))))
      return nullptr;
    if (appended->empty()) continue;
    grown = scans[i];
    files = *std::move(appended);
  }
  if (grown == nullptr) return MakePlan(PlanNode::Filter{Constant(false, TypeKind::kBoolean)}, {input});
  PlanNode::Scan scan = std::get<PlanNode::Scan>(grown->step);
  scan.source = TRY(TableSource::Open(SourceOf(*grown).table(), std::move(files)));
  return WithReplaced(input, *grown, MakePlan(std::move(scan)));
}

}  // namespace

Result<std::optional<BatchOutput>> ViewBatch::Write(const FlowContext& context, const BatchTarget& target,
                                                    BoundQuery query, const Basis& basis) {
  const PlanContext::Shared& bound = *context.planning.shared;
  std::string inputs = basis.other_inputs;
  for (const auto& [location, table] : bound.snapshots)
    inputs += Format(" {} {}", table.metadata().id, table.version());
  Json now = {{"definition", Digest(basis.definition + bound.view_texts)}, {"inputs", Digest(inputs)}};
  const Json before = Json::parse(target.ledger.StateOf(kView));
  const bool goes_on = basis.is_known && bound.is_repeatable && before.value("definition", Json()) == now["definition"];
  if (goes_on && before.value("inputs", Json()) == now["inputs"]) return std::nullopt;

  SinkState& state = state_.emplace(context, target, kept_ = {});
  state.Keep(kView, {});
  std::vector<const PlanNode*> scans;
  bool is_incremental = false;
  if (const PlanNode* node = bound.is_repeatable ? FindAggregate(context.planning, *query.plan, scans) : nullptr) {
    state.planning().shared->last_column = bound.last_column;
    const PartialAggregate partial(state.planning(), std::get<PlanNode::Aggregate>(node->step));
    now["shape"] = partial.Shape();
    const PlanPtr gained = goes_on && before.value("shape", Json()) == now["shape"]
                               ? TRY(GainedRows(node->inputs[0], scans, before.at("scans")))
                               : nullptr;
    is_incremental = gained != nullptr;
    const BoundQuery earlier =
        TRY(state.Scan(partial.schema(), is_incremental ? state.FilesOf(kView) : std::vector<AddFile>()));
    const std::vector<AddFile> groups =
        TRY(state.Write(partial.Add(earlier, is_incremental ? gained : node->inputs[0])));
    state.Keep(kView, groups);
    // The scans point into it.
    const PlanPtr whole = query.plan;
    query.plan = WithReplaced(whole, *node, partial.Finish(TRY(state.Scan(partial.schema(), groups))));
    context.planning.shared->last_column = state.planning().shared->last_column;
    for (const PlanNode* scan : scans)
      now["scans"].push_back(
          {{"id", SourceOf(*scan).table().metadata().id}, {"version", SourceOf(*scan).table().version()}});
  }
  BatchOutput output = TRY(state.query_batch().Write(context, target, query, {.reject_path = "MaterializedView"}));
  output.entries = {
      .states = {{kView, now.dump()}}, .state_files = kept_.entries.state_files, .replaces_rejects = true};
  output.metrics["isIncremental"] = is_incremental ? "true" : "false";
  output.is_incremental = is_incremental;
  output.replaces_rows = true;
  return output;
}

}  // namespace lakeload
