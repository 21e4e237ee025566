#include "flow/state/stateful_query.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "flow/state/partial_aggregate.h"
#include "plan/stream_query.h"
#include "types/text/value_text.h"

namespace lakeload {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kUnsupported = "UNSUPPORTED_FEATURE.STREAMING_QUERY";

class StatefulRun {
 public:
  StatefulRun(SinkState& state, BatchOutput& batch, const StatefulQuery& query)
      : state_(state), batch_(batch), query_(query) {}

  // Gives the whole query, with each of its stateful steps replaced by what it yields for this batch.
  Result<BoundQuery> Run() {
    planning_.shared->last_column = query_.last_column;
    Schema schema;
    std::vector<ColumnId> ids;
    for (const BoundColumn& column : query_.staged) {
      schema.push_back({Format("c{}", ids.size()), column.type});
      ids.push_back(column.id);
      if (query_.watermark && column.id == query_.watermark->column) time_ = column.Ref();
    }
    const BoundQuery staged = TRY(state_.Scan(schema, batch_.written.files, /*positions=*/true));
    arrival_ = {{staged.columns[ids.size()].Ref(), false}, {staged.columns[ids.size() + 1].Ref(), false}};
    PlanPtr rows = UnderIds(staged, ids);
    TRY(AdvanceWatermark(rows));
    for (size_t i = 0; i < query_.steps.size(); ++i) {
      const PlanNode& step = *query_.steps[i];
      if (i > 0) rows = WithReplaced(step.inputs[0], *query_.steps[i - 1], rows);
      const auto* keep = std::get_if<PlanNode::Keep>(&step.step);
      rows =
          TRY(keep != nullptr ? Deduplicate(*keep, rows) : Aggregate(std::get<PlanNode::Aggregate>(step.step), rows));
    }
    return BoundQuery{WithReplaced(query_.whole.plan, *query_.steps.back(), rows), query_.whole.columns};
  }

 private:
  [[nodiscard]] int64_t Delay() const { return query_.watermark ? query_.watermark->delay_micros : 0; }
  [[nodiscard]] TypedExpr Staged(ColumnId id) const {
    return std::ranges::find(query_.staged, id, &BoundColumn::id)->Ref();
  }

  // False where either is unknown.
  static TypedExpr IsUpTo(const TypedExpr& time, std::optional<int64_t> micros) {
    return micros ? Condition("coalesce($0 <= $1, false)", {time, Constant(*micros, time.type)})
                  : Constant(false, TypeKind::kBoolean);
  }
  static TypedExpr Not(TypedExpr condition) { return Condition("NOT $0", {std::move(condition)}); }

  // As in Spark, rows are late by the watermark that earlier batches have left.
  Status AdvanceWatermark(const PlanPtr& rows) {
    if (!time_) return {};
    const Json stored = Json::parse(state_.target().state);
    if (stored.contains("watermark")) before_ = after_ = stored["watermark"].get<int64_t>();
    const Row range = TRY(PlanBuilder(planning_, rows)
                              .Totals({AggregateCall(time_->type, "min($0)", {*time_}),
                                       AggregateCall(time_->type, "max($0)", {*time_})}));
    if (range[1].is_null()) return {};
    may_be_late_ = before_ >= range[0].integer();
    after_ = std::max(after_, std::optional(range[1].integer() - Delay()));
    Json fields = Json::parse(batch_.state);
    fields["watermark"] = *after_;
    batch_.state = fields.dump();
    return {};
  }

  Result<PlanPtr> WithoutLate(const PlanPtr& rows, const TypedExpr& time) {
    if (!may_be_late_) return rows;
    BoundQuery late{PlanBuilder(planning_, rows).Where(IsUpTo(time, before_)).plan()};
    const std::set<ColumnId> available = ColumnsOf(*rows);
    std::ranges::copy_if(query_.staged, std::back_inserter(late.columns),
                         [&](const BoundColumn& column) { return available.contains(column.id); });
    TRY(state_.RejectAll(late, Format("It came too late for the watermark, which was at {}.",
                                      ValueToText(before_.value_or(0), TypeKind::kTimestamp, planning_.session.zone))));
    return PlanBuilder(planning_, rows).Where(Not(IsUpTo(time, before_))).plan();
  }

  Result<PlanPtr> Deduplicate(const PlanNode::Keep& keep, PlanPtr rows) {
    const std::vector<ColumnId>& ids = keep.keys.empty() ? keep.columns : keep.keys;
    const bool forgets = time_ && (keep.is_within_watermark || std::ranges::contains(ids, time_->column));
    if (keep.is_within_watermark && !forgets)
      return Fail(kUnsupported, "To drop duplicates within a watermark, keep its column until then.");
    if (forgets) rows = TRY(WithoutLate(rows, *time_));
    TypedExprs keys;
    std::vector<size_t> slots;
    for (const ColumnId id : ids) {
      slots.push_back(keys.size());
      keys.push_back(Staged(id));
    }
    TypedExprs remembered = keys;
    if (forgets) remembered.push_back(*time_);
    const BoundQuery own = PlanBuilder(planning_, rows).Select(remembered);
    const Schema schema = own.ToSchema();
    const std::string name = flow_.id + "/seen";
    TRY(state_.CheckShape(name, Format("keys of {}", DataType::Struct(schema).ToSql()),
                          "The columns that tell duplicates"));

    const int64_t lifetime = keep.is_within_watermark ? Delay() : 0;
    const auto without_expired = [&](PlanBuilder& plan, const BoundQuery& stored) {
      if (forgets && before_) plan.Where(Not(IsUpTo(stored.columns.back().Ref(), *before_ - lifetime)));
    };
    std::vector<AddFile> files = state_.FilesOf(name);
    const BoundQuery seen = TRY(state_.Scan(schema, files));
    TRY(state_.RestrictToKeys(seen, own));
    PlanBuilder live(planning_, seen.plan);
    without_expired(live, seen);
    PlanBuilder fresh(planning_, own.plan);
    fresh.Join(JoinKind::kAnti, live.plan(), AgreeIn(slots, own.columns, seen.columns));
    fresh.Where(Condition("$0 = 1", {fresh.AddOne(WindowOrder{keys, arrival_}.Over(TypeKind::kLong, "row_number()"))}));
    const std::vector<AddFile> added = TRY(state_.Write({fresh.plan(), own.columns}));
    if (forgets) files = TRY(Unexpired(std::move(files), schema, without_expired));
    files.append_range(added);
    TRY(state_.KeepCompacted(name, schema, std::move(files), without_expired));
    return fresh.plan();
  }

  // Merging drops what has expired from small files. A large one goes when all of it has, the oldest first.
  Result<std::vector<AddFile>> Unexpired(
      std::vector<AddFile> files, const Schema& schema,
      const std::function<void(PlanBuilder&, const BoundQuery&)>& without_expired) const {
    while (!files.empty()) {
      const BoundQuery stored = TRY(state_.Scan(schema, {files[0]}));
      PlanBuilder live(planning_, stored.plan);
      without_expired(live, stored);
      if (TRY(live.Totals({AggregateCall(TypeKind::kLong, "count(*)", {})}))[0].integer() > 0) break;
      files.erase(files.begin());
    }
    return files;
  }

  // The index of the key by which the watermark ends a group.
  [[nodiscard]] std::optional<size_t> TimeKey(const PlanNode::Aggregate& aggregate) const {
    for (size_t i = 0; i < aggregate.keys.size() && query_.watermark; ++i) {
      const ColumnId id = aggregate.keys[i].id;
      if (id == query_.watermark->column || std::ranges::contains(query_.watermark->windows, id)) return i;
    }
    return std::nullopt;
  }

  static TypedExpr EndOf(const TypedExpr& key) {
    return key.type.IsNested() ? Form(key.type.children()[1].type, "$0.f1", {key}) : key;
  }

  Result<PlanPtr> Aggregate(const PlanNode::Aggregate& aggregate, PlanPtr rows) {
    const std::optional<size_t> key = flow_.output_mode == OutputMode::kComplete ? std::nullopt : TimeKey(aggregate);
    if (!key && flow_.output_mode == OutputMode::kAppend) {
      return Fail("STREAMING_OUTPUT_MODE.UNSUPPORTED_OPERATION",
                  "In append mode, an aggregate must group by a watermarked time or its window. Otherwise use the "
                  "output mode complete.");
    }
    if (!key && (flow_.shares_table || flow_.changes)) {
      return Fail(kUnsupported,
                  "Without a watermark, an aggregate replaces all rows of its table, so it must be the table's only "
                  "flow. Use a materialized view.");
    }
    if (!flow_.keys.empty() || batch_.may_repeat_rows)
      return Fail(
          kUnsupported,
          "With primaryKeys, a row may come again and would count twice. Aggregate the table in a materialized view.");
    if (key) rows = TRY(WithoutLate(rows, EndOf(aggregate.keys[*key].expr)));
    const PartialAggregate partial(planning_, aggregate);
    const std::string name = flow_.id + "/groups";
    TRY(state_.CheckShape(name, Format("{} {}", key ? "open" : "all", partial.Shape()), "Its groups and aggregates"));
    const std::vector<AddFile> files =
        TRY(state_.Write(partial.Add(TRY(state_.Scan(partial.schema(), state_.FilesOf(name))), rows)));
    const BoundQuery groups = TRY(state_.Scan(partial.schema(), files));
    if (!key) {
      state_.Keep(name, files);
      batch_.replaces_rows = true;
      return partial.Finish(groups);
    }
    const TypedExpr has_ended = IsUpTo(EndOf(groups.columns[*key].Ref()), after_);
    state_.Keep(name,
                TRY(state_.Write({PlanBuilder(planning_, groups.plan).Where(Not(has_ended)).plan(), groups.columns})));
    return partial.Finish({PlanBuilder(planning_, groups.plan).Where(has_ended).plan(), groups.columns});
  }

  SinkState& state_;
  BatchOutput& batch_;
  const StatefulQuery& query_;
  const PlanContext& planning_ = state_.planning();
  const Flow& flow_ = state_.context().flow;
  // The order in which the rows came.
  std::vector<std::pair<TypedExpr, bool>> arrival_;
  std::optional<TypedExpr> time_;
  // The watermark before and after the batch.
  std::optional<int64_t> before_;
  std::optional<int64_t> after_;
  bool may_be_late_ = false;
};

}  // namespace

Status RunStatefulQuery(SinkState& state, const BatchTarget& target, BatchOutput& batch) {
  const FlowContext& context = state.context();
  const std::optional<BoundQuery> query =
      batch.stateful ? std::optional(TRY(StatefulRun(state, batch, *batch.stateful).Run())) : std::nullopt;
  if (context.flow.output_mode == OutputMode::kComplete && !batch.replaces_rows && !batch.given.empty())
    return Fail("STREAMING_OUTPUT_MODE.UNSUPPORTED_OPERATION",
                "The output mode complete is for a query with an aggregate.");
  if (!query) return {};
  WritePlan plan{.rejects_misfits = true, .reject_path = batch.progress.source};
  if (batch.replaces_rows) plan.known_rejects = TRY(RejectedRecords(target.ledger, plan.reject_path));
  BatchOutput result =
      TRY(state.query_batch().Write({state.planning(), context.engine, context.flow}, target, *query, std::move(plan)));
  result.written.rejects.append_range(batch.written.rejects);
  batch.metadata = std::move(result.metadata);
  batch.written = std::move(result.written);
  batch.given = std::move(result.given);
  return {};
}

}  // namespace lakeload
