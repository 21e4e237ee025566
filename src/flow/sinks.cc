#include "flow/sinks.h"

#include "base/text.h"
#include "delta/data_files.h"
#include "delta/schema/column_mapping.h"
#include "flow/state/changes.h"
#include "query/table_target.h"

namespace lakeload {
namespace {

// Each step starts from changes that would append the batch.
class Sink {
 public:
  Sink(SinkState& state, BatchOutput& batch, SinkOutput& output) : state_(state), batch_(batch), output_(output) {}

  Status Apply() {
    const Flow& flow = context_.flow;
    const bool replaces_all = batch_.replaces_rows || flow.starts_over;
    const bool merges = flow.changes || !flow.keys.empty();
    std::vector<AddFile> files = merges && !replaces_all ? TRY(table_.Files()) : std::vector<AddFile>();
    ResolvedChanges resolved;
    if (flow.changes) resolved = TRY(ResolveChanges(state_, batch_, files.empty()));
    if (!flow.keys.empty() && !batch_.given.empty()) resolved.columns = TRY(KeyedColumns());
    changes_ = {.operation = flow.operation,
                .metrics = batch_.metrics,
                .adds = batch_.written.files,
                .reads_rows = merges,
                .is_upsert = merges && !flow.starts_over};
    if (batch_.metadata != table_.metadata()) changes_.metadata = batch_.metadata;
    output_.written_rows = batch_.written.rows;
    if (!files.empty() && (!changes_.adds.empty() || resolved.deletes)) TRY(Merge(std::move(files), resolved));
    changes_.metrics.merge(WriteMetrics(changes_.adds, output_.written_rows));
    changes_.metrics.merge(batch_.written.expectations.ToMetrics());
    if (batch_.retraction) TRY(Retract(*batch_.retraction));
    if (replaces_all) changes_.removes = TRY(RemoveAllFiles(table_));
    return {};
  }

 private:
  // Under the batch's metadata, which is committed with the files.
  Result<Rewritten> RewriteFiles(const ChangePlan& plan) {
    NewFiles& files = output_.files.emplace(
        target_.transaction, TRY(MakeTarget(planning_, context_.engine, table_.location(), batch_.metadata)));
    Rewritten done =
        TRY(Rewrite(context_.engine, TRY(table_.WithMetadata(batch_.metadata)), plan, files, changes_.adds));
    changes_.adds.append_range(files.files());
    done.AddTo(changes_, planning_.env.clock.NowMillis());
    return done;
  }

  Status Retract(const BatchOutput::Retraction& retraction) {
    changes_.appended_files = retraction.appended_files;
    changes_.correction = retraction.correction;
    if (changes_.correction) changes_.correction->files = std::ssize(changes_.adds) - retraction.appended_files;
    output_.deleted_rows = TRY(RewriteFiles(retraction.deletion)).deleted;
    if (output_.deleted_rows == 0 && retraction.if_no_row) return Failure(*retraction.if_no_row);
    changes_.metrics.emplace("numDeletedRows", std::to_string(output_.deleted_rows));
    return {};
  }

  // The batch's rows, with the table's columns.
  [[nodiscard]] Result<BoundQuery> Rows(const Snapshot& evolved) const {
    return ScanOf(planning_, TRY(TableSource::Open(evolved, batch_.written.files)));
  }

  [[nodiscard]] Result<UpsertColumns> KeyedColumns() const {
    const Snapshot table = TRY(table_.WithMetadata(batch_.metadata));
    UpsertColumns columns;
    for (const std::string& key : context_.flow.keys) {
      const std::optional<size_t> slot = FindField(table.schema(), key);
      if (!slot || !batch_.given.contains(*slot))
        return Fail("UNRESOLVED_COLUMN.WITHOUT_SUGGESTION", "The query must give the key {} under that name.",
                    QuoteName(key));
      columns.keys.push_back(*slot);
    }
    for (const auto& [slot, given] : batch_.given)
      (given == GivenColumn::kFromRow ? columns.compared : columns.copied).push_back(slot);
    if (batch_.written.files.empty() || !TRY(HasRepeatedKeys(planning_, TRY(Rows(table)), columns.keys)))
      return columns;
    return Fail("DUPLICATE_KEY",
                "The query gives several rows for one value of primaryKeys. Keep one row for each key "
                "here, and do the rest in a materialized view.");
  }

  // The batch's data files become the source of a merge into `files`, and are then not committed themselves.
  Status Merge(std::vector<AddFile> files, const ResolvedChanges& resolved) {
    const Snapshot table = TRY(table_.WithMetadata(batch_.metadata));
    const auto marked = [&](const BoundQuery& rows, bool deletes) {
      TypedExprs values = RefsOf(rows);
      values.push_back(Constant(deletes, TypeKind::kBoolean));
      return PlanBuilder(planning_, rows.plan).Select(std::move(values));
    };
    BoundQuery rows = marked(TRY(Rows(table)), false);
    if (resolved.deletes) rows = UnionAll(planning_, rows, marked(*resolved.deletes, true));
    const size_t key = resolved.columns.keys[0];
    const SqlSource no_text;
    const ChangePlan plan = TRY(
        PlanUpsert({planning_, no_text, table}, std::move(files), rows, resolved.columns, rows.columns.back().Ref()));
    TRY(state_.RestrictToKeys(*plan.target, key, {rows.plan, {rows.columns[key]}}));
    changes_.adds.clear();
    const Rewritten done = TRY(RewriteFiles(plan));
    if (!done.removed.empty()) TRY(CheckRemovable(table_, "An upsert"));
    output_.written_rows = done.inserted + done.updated;
    output_.deleted_rows = done.deleted;
    changes_.metrics.insert({{"numTargetRowsInserted", std::to_string(done.inserted)},
                             {"numTargetRowsUpdated", std::to_string(done.updated)},
                             {"numTargetRowsDeleted", std::to_string(done.deleted)},
                             {"numTargetRowsCopied", std::to_string(done.copied)}});
    return {};
  }

  SinkState& state_;
  const FlowContext& context_ = state_.context();
  const BatchTarget& target_ = state_.target();
  BatchOutput& batch_;
  SinkOutput& output_;
  const Snapshot& table_ = target_.ledger.table();
  Changes& changes_ = output_.changes;
  const PlanContext& planning_ = state_.planning();
};

}  // namespace

Status ApplySink(SinkState& state, BatchOutput& batch, SinkOutput& output) {
  return Sink(state, batch, output).Apply();
}

}  // namespace lakeload
