#include "flow/revision.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include <ranges>
#include "base/text.h"
#include "plan/functions/functions.h"
#include "plan/plan_builder.h"
#include "plan/stream_query.h"
#include "plan/table_source.h"

namespace lakeload {
namespace {

class RevisionPlanner {
 public:
  RevisionPlanner(const FlowContext& context, const BatchTarget& target, const Revision& revision)
      : planning_(context.planning), flow_(context.flow), target_(target), revision_(revision) {}

  Result<RevisedRows> Plan() {
    if (!flow_.changes) return SwapFiles(revision_.correction.value());
    const BoundQuery rows = TRY(Through({}));
    if (planning_.shared->stateful) return Refusal("its query keeps state");
    for (const Identifier& key : flow_.changes->keys) {
      const std::optional<size_t> slot = FindField(rows.ToSchema(), key.text);
      if (!slot) return Refusal("its query lacks a key");
      keys_.push_back(*slot);
    }
    for (const auto [slot, origin] : std::views::enumerate(OriginsOf(rows))) {
      if (origin == GivenColumn::kFromRow) values_.push_back(static_cast<size_t>(slot));
    }
    return flow_.changes->keeps_history && !revision_.correction ? AddToHistory() : Reconsider();
  }

 private:
  [[nodiscard]] Failure Refusal(std::string_view why) const {
    return Fail("DELTA_SOURCE_TABLE_IGNORE_CHANGES",
                "Version {} of {} has {}, and this flow cannot follow, as {}. To pass over such versions, write WITH "
                "(SKIPCHANGECOMMITS) after the table's name. To take the change, start over with REFRESH ... FULL, or "
                "with a new table and checkpoint.",
                revision_.source.version(), revision_.source_name,
                revision_.correction ? "replaced the rows of a corrected file" : "changed or deleted rows", why);
  }

  // Old checkpoints count too, as their rows may still be there.
  [[nodiscard]] bool HasOtherFlows() const {
    const auto states = nlohmann::json::parse(target_.ledger.manifest().sources);
    return std::ranges::any_of(states.items(), [&](const auto& state) {
      return state.key() != flow_.id && state.value().contains("batches");
    });
  }

  // What the flow's query makes of these files of the source.
  Result<BoundQuery> Through(std::vector<AddFile> files) {
    scan_ = ScanOf(planning_, TRY(TableSource::Open(revision_.source, std::move(files))));
    return BindOverStream(planning_, flow_.source, *flow_.query, scan_);
  }

  [[nodiscard]] BoundQuery Joined(JoinKind kind, const BoundQuery& rows, const BoundQuery& others,
                                  std::span<const size_t> slots) const {
    return {
        PlanBuilder(planning_, rows.plan).Join(kind, others.plan, AgreeIn(slots, rows.columns, others.columns)).plan(),
        rows.columns};
  }

  // The results of `files` that no result of `others` agrees with in these columns.
  Result<BoundQuery> Difference(const std::vector<AddFile>& files, const std::vector<AddFile>& others,
                                std::span<const size_t> slots) {
    const BoundQuery rows = TRY(Through(files));
    return Joined(JoinKind::kAnti, rows, TRY(Through(others)), slots);
  }

  [[nodiscard]] Result<bool> HasRows(const PlanPtr& plan, const BoundColumn& column) const {
    return !TRY(planning_.run({MakePlan(PlanNode::Sort{.limit = 1}, {plan}), {column}})).empty();
  }

  Result<RevisedRows> SwapFiles(const Correction& correction) {
    RevisedRows revised{
        TRY(Through(std::ranges::to<std::vector>(revision_.added | std::views::take(correction.files))))};
    if (const std::string_view obstacle = ObstacleToRetraction(flow_, planning_); !obstacle.empty())
      return Refusal(obstacle);
    if (HasOtherFlows()) return Refusal("other flows may have written rows of that file to its table");
    const std::optional<size_t> path = FindField(scan_.ToSchema(), correction.column);
    const auto kept = std::ranges::find_if(revised.query.columns, [&](const BoundColumn& column) {
      const TypedExpr origin = OriginOf(*revised.query.plan, column.Ref());
      return path && origin.kind == TypedKind::kColumn && origin.column == scan_.columns[*path].id;
    });
    const Snapshot& table = target_.ledger.table();
    const std::optional<size_t> slot =
        kept == revised.query.columns.end() ? std::nullopt : FindField(table.schema(), kept->name);
    if (!slot) return Refusal(Format("its table does not keep the column {}", QuoteName(correction.column)));

    const SqlSource no_text;
    BatchOutput::Retraction& retraction = revised.retraction.emplace(BatchOutput::Retraction());
    retraction.correction = {table.schema()[*slot].name, correction.paths};
    retraction.deletion = TRY(PlanDeletion({planning_, no_text, table}, [&](std::span<const BoundColumn> columns) {
      return PathIsAmong(planning_, columns[*slot], std::ranges::to<std::set>(correction.paths));
    }));
    const BoundQuery held = ScanOf(planning_, TRY(TableSource::Open(table)));
    const TypedExpr lacks_path = Form(TypeKind::kBoolean, "$0 IS NULL", {held.columns[*slot].Ref()}, "isnull");
    if (TRY(HasRows(FilterPlan(held.plan, lacks_path), held.columns[*slot])))
      retraction.if_no_row = Refusal(Format("some of its rows have no {}", QuoteName(kept->name))).error();
    return revised;
  }

  // Each new state of a row is one more event.
  Result<RevisedRows> AddToHistory() {
    const BoundQuery deleted = TRY(Difference(revision_.removed, revision_.added, keys_));
    if (TRY(HasRows(deleted.plan, deleted.columns[0]))) {
      return Refusal(
          "a deleted row has no sequence at which its history could end. The change data feed has one: read "
          "the table WITH (readChangeFeed = true), and SEQUENCE BY _commit_version");
    }
    return RevisedRows{TRY(Difference(revision_.added, revision_.removed, values_))};
  }

  Result<RevisedRows> Reconsider() {
    if (flow_.changes->may_truncate) return Refusal("it has APPLY AS TRUNCATE");
    if (HasOtherFlows()) return Refusal("its table has changes from other flows too");
    if (!revision_.is_whole) return Refusal("its options leave out some of the source's history");
    const BoundQuery gone = TRY(Difference(revision_.removed, revision_.added, values_));
    const BoundQuery concerned =
        UnionAll(planning_, gone, TRY(Difference(revision_.added, revision_.removed, values_)));
    const BoundQuery remaining = Joined(JoinKind::kSemi, TRY(Through(TRY(revision_.source.Files()))), concerned, keys_);
    const BoundQuery forgotten = TRY(Difference(revision_.removed, revision_.added, values_));
    TypedExprs values = RefsOf(forgotten);
    values.back() = Constant(int{std::to_underlying(ChangeOperation::kForget)}, TypeKind::kInt);
    BoundQuery rows = UnionAll(planning_, remaining, PlanBuilder(planning_, forgotten.plan).Select(std::move(values)));
    return RevisedRows{.query = std::move(rows), .forgets = true};
  }

  const PlanContext& planning_;
  const Flow& flow_;
  const BatchTarget& target_;
  const Revision& revision_;
  // The source's rows in the query that was bound last.
  BoundQuery scan_;
  // Among the query's columns: the keys, and all that follow from a row of the source.
  std::vector<size_t> keys_;
  std::vector<size_t> values_;
};

}  // namespace

Result<RevisedRows> PlanRevision(const FlowContext& context, const BatchTarget& target, const Revision& revision) {
  return RevisionPlanner(context, target, revision).Plan();
}

std::string_view ObstacleToRetraction(const Flow& flow, const PlanContext& bound) {
  if (bound.shared->stateful) return "its query keeps state";
  if (flow.after_batch) return "it hands its rows to foreachBatch";
  return flow.changes || !flow.keys.empty() ? "it updates rows by their keys" : "";
}

Result<TypedExpr> PathIsAmong(const PlanContext& context, const BoundColumn& column,
                              const std::set<std::string>& paths) {
  TypedExprs args = {column.Ref()};
  if (column.type.Is(TypeKind::kStruct))
    args = {TRY(BindOperator(".", {column.Ref(), Constant("file_path", TypeKind::kString)}, context.session))};
  for (const std::string& path : paths) args.push_back(Constant(path, TypeKind::kString));
  return BindOperator("in", std::move(args), context.session);
}

}  // namespace lakeload
