#include "flow/upsert.h"

#include <algorithm>

#include "base/text.h"
#include "delta/data_files.h"
#include "delta/features.h"
#include "delta/schema/schema_json.h"
#include "delta/table_changes.h"
#include "lakeload/quoting.h"
#include "plan/expr_walk.h"
#include "plan/stream_query.h"
#include "query/table_target.h"
#include "sql/parser.h"

namespace lakeload {
namespace {

// Our own SQL, in which `STREAM batch()` gives `rows`.
Result<BoundQuery> BindOver(const PlanContext& context, const std::string& sql, BoundQuery rows) {
  const SqlSource source(sql);
  context.shared->has_stream = false;
  context.shared->stream_rows = std::move(rows);
  return Binder(context, source).BindQuery(*TRY(ParseQuery(source)));
}

// Most changes are to recent keys, and then most files need no look.
Status SkipOtherKeys(const PlanContext& context, const std::shared_ptr<RowSource>& rows, const std::string& key,
                     TableSource& target) {
  const size_t slot = FindField(target.schema(), key).value_or(0);
  const DataType& type = target.schema()[slot].type;
  if (type.IsNested()) return {};
  const std::string sql =
      Format("SELECT min({0}), max({0}), count(*) - count({0}) FROM STREAM batch()", InBackticks(key));
  const Row range = TRY(context.run(TRY(BindOver(context, sql, ScanOf(context, rows))))).at(0);
  if (range[2].integer() > 0) return {};
  std::vector<ColumnId> ids(target.schema().size());
  std::ranges::generate(ids, [&] { return context.NewColumn(); });
  const TypedExprs operands = {ColumnRef(ids[slot], type), Constant(range[0], type), Constant(range[1], type)};
  target.Restrict(TRY(BindOperator("between", operands, context.session)), ids);
  return {};
}

}  // namespace

Upsert::Upsert(const FlowContext& context, const BoundBatch& batch, const RowSource& source,
               const std::vector<std::string>& keys)
    : context_(context), batch_(batch), source_(source), keys_(keys), columns_(batch.query.ToSchema()) {
  Survey(*batch.query.plan);
}

void Upsert::Survey(const PlanNode& node) {
  may_repeat_rows_ |=
      std::holds_alternative<PlanNode::Join>(node.step) || std::holds_alternative<PlanNode::Unnest>(node.step);
  if (const auto* scan = std::get_if<PlanNode::Scan>(&node.step); scan != nullptr && scan->source.get() == &source_)
    scanned_ = scan->columns;
  if (const auto* extend = std::get_if<PlanNode::Extend>(&node.step)) {
    for (const NamedExpr& column : extend->columns) computed_.emplace(column.id, &column.expr);
  }
  for (const PlanPtr& input : node.inputs) Survey(*input);
}

bool Upsert::PassesThrough(const std::string& key) const {
  ColumnId id = batch_.query.columns[FindField(columns_, key).value_or(0)].id;
  while (computed_.contains(id) && computed_.at(id)->kind == TypedKind::kColumn) id = computed_.at(id)->column;
  return id == scanned_.at(FindField(source_.schema(), key).value_or(0));
}

// Unlike current_timestamp() or uuid(), which would make each row that is read again a changed one.
bool Upsert::ComesFromRows(ColumnId column) const {
  if (!computed_.contains(column) || computed_.at(column)->Contains(TypedKind::kSubquery)) return true;
  std::set<ColumnId> used;
  CollectColumns(*computed_.at(column), used);
  return std::ranges::any_of(used, [this](ColumnId id) { return ComesFromRows(id); });
}

Result<BoundQuery> Upsert::CheckedQuery() const {
  std::vector<std::string> quoted;
  for (const std::string& key : keys_) {
    if (!FindField(columns_, key))
      return Fail("UNRESOLVED_COLUMN.WITHOUT_SUGGESTION", "The query must give the key {} under that name.",
                  QuoteName(key));
    quoted.push_back(InBackticks(key));
  }
  if (!may_repeat_rows_ && std::ranges::all_of(keys_, [this](const std::string& key) { return PassesThrough(key); }))
    return batch_.query;
  return BindOver(
      batch_.planning,
      Format("SELECT * FROM STREAM batch() QUALIFY CASE WHEN count(*) OVER (PARTITION BY {}) = 1 THEN true ELSE "
             "raise_error('The query gives several rows for one value of primaryKeys. Keep one row for each key "
             "here, and do the rest in a materialized view.') END",
             Join(quoted, ", ")),
      batch_.query);
}

std::string Upsert::MergeText() const {
  std::vector<std::string> same_key;
  std::vector<std::string> same_values = {"true"};
  std::vector<std::string> assignments;
  for (const BoundColumn& column : batch_.query.columns) {
    const std::string name = InBackticks(column.name);
    // Maps cannot be compared.
    const std::string is_same =
        column.type.IsNested() ? Format("to_json(t.{0}) <=> to_json(s.{0})", name) : Format("t.{0} <=> s.{0}", name);
    const bool is_key =
        std::ranges::any_of(keys_, [&](const std::string& key) { return EqualsIgnoreCase(key, column.name); });
    if (is_key || ComesFromRows(column.id)) (is_key ? same_key : same_values).push_back(is_same);
    assignments.push_back(Format("t.{0} = s.{0}", name));
  }
  return Format(
      "MERGE INTO t USING batch() s ON {} WHEN MATCHED AND NOT ({}) THEN UPDATE SET {} WHEN NOT MATCHED THEN INSERT *",
      Join(same_key, " AND "), Join(same_values, " AND "), Join(assignments, ", "));
}

Status Upsert::Merge(const Snapshot& table, Changes& changes, std::optional<NewFiles>& output) const {
  if (changes.adds.empty()) return {};
  const Metadata metadata = changes.metadata.value_or(table.metadata());
  const Snapshot evolved = table.WithSchema(TRY(SchemaFromJson(metadata.schema_json)));
  const std::vector<AddFile> staged = std::move(changes.adds);
  const std::shared_ptr<RowSource> rows = TRY(TableSource::Open(evolved, staged));
  const PlanContext planning = context_.BatchPlanning();
  planning.shared->stream_rows = ScanOf(planning, rows);
  ParsedStatement parsed = TRY(ScriptParser(MergeText()).Next()).value_or(ParsedStatement{SqlSource("")});
  auto& merge = std::get<MergeStatement>(parsed.statement);
  merge.source.streams = true;
  const ChangePlan plan = TRY(PlanChange({planning, parsed.source, evolved, {"t"}}, merge));
  TRY(SkipOtherKeys(planning, rows, keys_[0], *plan.target));

  TableTarget target = TRY(MakeTarget(planning, context_.engine, table.location(), metadata));
  // The batch has met them, and the rows that only move need not.
  target.new_expectations = nullptr;
  const Rewritten done =
      TRY(Rewrite(context_.engine, evolved, plan, output.emplace(planning.env, std::move(target), planning.monitor)));
  if (!done.removed.empty()) TRY(CheckRemovable(table, "An upsert"));
  changes.adds = output->files();
  for (const AddFile& file : done.removed)
    changes.removes.push_back(MakeRemoveFile(file, planning.env.clock.NowMillis()));
  Properties metrics = WriteMetrics(changes.adds, done.inserted + done.updated);
  metrics.insert({{"numTargetRowsInserted", std::to_string(done.inserted)},
                  {"numTargetRowsUpdated", std::to_string(done.updated)},
                  {"numTargetRowsCopied", std::to_string(done.copied)}});
  metrics.merge(changes.metrics);
  changes.metrics = std::move(metrics);
  return {};
}

}  // namespace lakeload
