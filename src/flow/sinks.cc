#include "flow/sinks.h"

#include "base/text.h"
#include "delta/data_files.h"
#include "delta/schema/schema_json.h"
#include "query/table_target.h"

namespace lakeload {
namespace {

// Each step starts from changes that would append the batch.
class Sink {
 public:
  Sink(const FlowContext& context, const BatchTarget& target, const BatchOutput& batch, SinkOutput& output)
      : context_(context), target_(target), batch_(batch), output_(output) {}

  Status Apply() {
    const Flow& flow = context_.flow;
    const bool replaces_all = flow.replaces_rows || flow.starts_over;
    changes_ = {.operation = flow.operation, .metrics = batch_.metrics, .adds = batch_.written.files};
    if (batch_.metadata != table_.metadata()) changes_.metadata = batch_.metadata;
    output_.written_rows = batch_.written.rows;
    if (!flow.keys.empty() && !batch_.given.empty()) TRY(Upsert(replaces_all));
    changes_.metrics.merge(WriteMetrics(changes_.adds, output_.written_rows));
    changes_.metrics.merge(batch_.written.expectations.ToMetrics());
    if (batch_.retraction) TRY(Retract(*batch_.retraction));
    if (replaces_all) changes_.removes = TRY(RemoveAllFiles(table_));
    return {};
  }

 private:
  Result<Rewritten> RewriteFiles(const Snapshot& table, const Metadata& metadata, const ChangePlan& plan) {
    NewFiles& files = output_.files.emplace(target_.transaction,
                                            TRY(MakeTarget(planning_, context_.engine, table.location(), metadata)));
    Rewritten done = TRY(Rewrite(context_.engine, table, plan, files));
    changes_.adds.append_range(files.files());
    for (const AddFile& file : done.removed)
      changes_.removes.push_back(MakeRemoveFile(file, planning_.env.clock.NowMillis()));
    return done;
  }

  Status Retract(const BatchOutput::Retraction& retraction) {
    output_.deleted_rows = TRY(RewriteFiles(table_, table_.metadata(), retraction.deletion)).deleted;
    if (output_.deleted_rows == 0 && retraction.if_no_row) return Failure(*retraction.if_no_row);
    changes_.appended_files = retraction.appended_files;
    changes_.metrics.emplace("numDeletedRows", std::to_string(output_.deleted_rows));
    return {};
  }

  // The batch's data files become the source of a merge, and are then not committed themselves.
  Status Upsert(bool replaces_all) {
    const Snapshot table = table_.WithSchema(TRY(SchemaFromJson(batch_.metadata.schema_json)));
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
    changes_.reads_rows = true;
    if (changes_.adds.empty()) return {};
    const BoundQuery rows = ScanOf(planning_, TRY(TableSource::Open(table, changes_.adds)));
    const SqlSource no_text;
    const ChangePlan plan = TRY(PlanUpsert({planning_, no_text, table}, rows, columns));
    if (replaces_all || TRY(table_.Files()).empty()) return {};
    changes_.adds.clear();
    const Rewritten done = TRY(RewriteFiles(table, batch_.metadata, plan));
    if (!done.removed.empty()) TRY(CheckRemovable(table_, "An upsert"));
    output_.written_rows = done.inserted + done.updated;
    changes_.metrics.insert({{"numTargetRowsInserted", std::to_string(done.inserted)},
                             {"numTargetRowsUpdated", std::to_string(done.updated)},
                             {"numTargetRowsCopied", std::to_string(done.copied)}});
    return {};
  }

  const FlowContext& context_;
  const BatchTarget& target_;
  const BatchOutput& batch_;
  SinkOutput& output_;
  const Snapshot& table_ = target_.ledger.table();
  Changes& changes_ = output_.changes;
  const PlanContext planning_ = context_.BatchPlanning();
};

}  // namespace

Status ApplySink(const FlowContext& context, const BatchTarget& target, const BatchOutput& batch, SinkOutput& output) {
  return Sink(context, target, batch, output).Apply();
}

}  // namespace lakeload
