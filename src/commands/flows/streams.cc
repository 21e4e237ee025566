#include "commands/flows/streams.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "commands/commands.h"
#include "commands/flows/definition.h"
#include "delta/data_files.h"
#include "delta/schema/schema_json.h"
#include "flow/coordinator.h"
#include "formats/options.h"
#include "ledger/stream_checkpoint.h"
#include "plan/inputs.h"
#include "plan/reader_call.h"
#include "sql/parser.h"
#include "storage/path.h"
#include "table/transaction.h"

namespace lakeload {
namespace {

Status SetWriterOption(const CommandContext& context, Flow& flow, const std::string& name, const std::string& value) {
  if (EqualsIgnoreCase(name, "checkpointLocation")) {
    flow.checkpoint = TRY(context.resolver.ResolvePath(value, Use::kWrite)).path;
  } else if (EqualsIgnoreCase(name, "mergeSchema")) {
    flow.merge_schema = TRY(ParseFlag(name, value));
  } else if (EqualsIgnoreCase(name, "outputMode")) {
    // Without an aggregate, update is the same as append.
    if (!std::ranges::contains(Split("append complete update", ' '), ToLower(value)))
      return Fail("STREAMING_OUTPUT_MODE.INVALID", "The output mode is append, complete or update, not {}.",
                  Quoted(value));
    flow.output_mode = EqualsIgnoreCase(value, "complete") ? OutputMode::kComplete : OutputMode::kAppend;
  } else if (EqualsIgnoreCase(name, "primaryKeys")) {
    flow.keys = TRY(ParseNames(value));
  } else if (!EqualsIgnoreCase(name, "optimizeWrite") && !EqualsIgnoreCase(name, "queryName")) {
    return Fail("INVALID_OPTIONS.UNKNOWN_OPTION", "{} is no option of a stream's writer.{}", Quoted(name),
                Suggestion(name, std::to_array<std::string>({"checkpointLocation", "mergeSchema", "primaryKeys"})));
  }
  return {};
}

Result<Snapshot> OpenTarget(const CommandContext& context, const QualifiedName& name, const StreamJob& job) {
  TRY(Run(context, CreateTableStatement{.name = name, .if_not_exists = true}));
  const OpenedTable table = TRY(OpenTable(context, name, Use::kWrite));
  const std::vector<std::string>& partitions = table.snapshot.metadata().partition_columns;
  TRY(RefuseIfRefreshed(context, name, table.snapshot.metadata(), "writeStream"));
  if (!job.partition_by.empty() && !table.snapshot.schema().empty() &&
      !std::ranges::equal(job.partition_by, partitions, EqualsIgnoreCase)) {
    return Fail("DELTA_METADATA_MISMATCH", "{} is partitioned by ({}). Leave partitionBy out to take that.",
                table.shown, Join(partitions, ", "));
  }
  return table.snapshot;
}

// For foreachBatch a stream writes to a table in its checkpoint. A batch stays there until its call has succeeded.
Status HandOver(const CommandContext& context, const StreamJob& job, const std::string& id, const Snapshot& staged) {
  const std::vector<AddFile> files = TRY(staged.Files());
  if (files.empty()) return {};
  const std::string query =
      Format("SELECT * FROM delta.{} VERSION AS OF {}", QuoteName(staged.location()), staged.version());
  TRY(job.for_each_batch(TRY(CountBatches(staged, id)) - 1, query));
  const ChangeBuilder clear = [&](const Snapshot& table) -> Result<std::optional<Changes>> {
    Changes changes{.operation = "DELETE", .reads_rows = true};
    const std::vector<AddFile> live = TRY(table.Files());
    for (const AddFile& file : live) {
      if (std::ranges::contains(files, file.path, &AddFile::path))
        changes.removes.push_back(MakeRemoveFile(file, context.env.clock.NowMillis()));
    }
    // The next batch brings its own columns, which may be others by then.
    if (changes.removes.size() == live.size()) (changes.metadata = table.metadata())->schema_json = SchemaToJson({});
    return changes;
  };
  // Not even a cancellation may keep this from being recorded.
  TRY(CommitToTable(staged, clear));
  for (const AddFile& file : files) TRY(context.env.storage.Delete(ResolveFilePath(staged.location(), file.path)));
  return {};
}

}  // namespace

Status RunStreamJob(const CommandContext& context, const StreamJob& job) {
  Flow flow{.source = context.source,
            .query = TRY(ParseQuery(context.source)),
            .output_mode = OutputMode::kAppend,
            .trigger = job.trigger,
            .listener = job.listener};
  for (const auto& [name, value] : job.options) TRY(SetWriterOption(context, flow, name, value));
  if (flow.checkpoint.empty()) {
    return Fail("STREAMING_CHECKPOINT_LOCATION_MISSING",
                "A stream needs the option checkpointLocation: a folder of its own, by which it knows its files.");
  }
  TRY(FindStreamInput(context.planning, context.source, *flow.query));
  Storage& storage = context.env.storage;
  flow.id = TRY(ClaimStreamCheckpoint(storage, flow.checkpoint));
  const QualifiedName name = job.for_each_batch ? QualifiedName{{"delta", JoinPath(flow.checkpoint, "batches")}}
                                                : TRY(ParseTableName(job.table));
  const Snapshot table = TRY(OpenTarget(context, name, job));
  TRY(NoteTableInStreamCheckpoint(storage, flow.checkpoint, context.resolver.catalog().KeyOf(table.location())));
  flow.check_table = [&](const Snapshot& base) {
    return RefuseIfRefreshed(context, name, base.metadata(), "writeStream");
  };
  if (job.for_each_batch) {
    flow.merge_schema = true;
    flow.after_batch = [&](const Snapshot& staged) { return HandOver(context, job, flow.id, staged); };
  } else {
    flow.partition_by = job.partition_by;
    flow.table_name = TRY(context.ResolveTable(name, Use::kNone)).shown;
  }
  return RunStream(context.planning, context.engine, table, flow);
}

}  // namespace lakeload
