#include "commands/tables/column_type.h"

#include <arrow/record_batch.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "base/threads.h"
#include "delta/data_files.h"
#include "delta/schema/column_metadata.h"
#include "delta/table_changes.h"
#include "plan/changes/table_rules.h"
#include "plan/expr_walk.h"
#include "query/table_target.h"
#include "types/type_change.h"

namespace lakeload {
namespace {

// `wanted`, with what the same struct fields of `held` have besides their types.
DataType WithFieldsKept(const DataType& wanted, const DataType& held) {
  if (!wanted.IsNested()) return wanted;
  Schema children = wanted.children();
  for (Field& child : children) {
    const std::optional<size_t> slot = FindField(held.children(), child.name);
    if (!slot) continue;
    const Field& old = held.children()[*slot];
    child.name = old.name;
    child.type = WithFieldsKept(child.type, old.type);
    child.nullable &= old.nullable;
    child.metadata.insert(old.metadata.begin(), old.metadata.end());
    child.metadata.erase(std::string(kInferredKey));
  }
  return wanted.WithChildren(std::move(children));
}

// One job for each thread, in which each partition's files stay together.
std::vector<std::vector<AddFile>> DivideIntoJobs(std::vector<AddFile> files) {
  constexpr int64_t kLeastJobBytes = 16 << 20;
  const int64_t job_bytes = std::max(TotalBytes(files) / static_cast<int64_t>(WorkerCount()), kLeastJobBytes);
  std::ranges::stable_sort(files, {}, &AddFile::partition_values);
  std::vector<std::vector<AddFile>> jobs;
  int64_t bytes = job_bytes;
  for (AddFile& file : files) {
    if (bytes >= job_bytes) {
      jobs.emplace_back();
      bytes = 0;
    }
    bytes += jobs.back().emplace_back(std::move(file)).size;
  }
  return jobs;
}

Result<BatchPtr> InNewTypes(const arrow::RecordBatch& batch, const Schema& before, const Schema& after,
                            const std::vector<size_t>& origins, const TimeZone& zone) {
  arrow::ArrayVector arrays;
  for (const Field& column : after) {
    const size_t origin = origins[arrays.size()];
    Result<ArrayPtr> array = ChangeType(batch.column(static_cast<int>(origin)), before[origin].type, column.type, zone);
    if (!array) {
      return Fail(array.error(),
                  "The column {} keeps its type, as {}. Choose a type that holds such values, or UPDATE them first.",
                  QuoteName(column.name), array.error().message);
    }
    arrays.push_back(*std::move(array));
  }
  return arrow::RecordBatch::Make(ToArrowSchema(after), batch.num_rows(), std::move(arrays));
}

}  // namespace

Status SetType(Field& field, const Field& wanted) {
  if (!CanChangeType(field.type, wanted.type)) {
    return Fail("NOT_SUPPORTED_CHANGE_COLUMN",
                "{} is {}, which cannot become {}. Add a column of that type, and fill it with UPDATE.",
                QuoteName(field.name), field.type.ToSql(), wanted.type.ToSql());
  }
  field.type = WithFieldsKept(wanted.type, field.type);
  field.metadata.erase(std::string(kInferredKey));
  field.metadata.erase(std::string(kCharVarcharKey));
  for (const auto& [key, json] : wanted.metadata) field.metadata[key] = json;
  return {};
}

Status CheckColumnRules(const PlanContext& context, const Schema& table, const Field& before, const Field& after) {
  if (before.type == after.type) return {};
  const BoundQuery row = ScanOf(context, SourceOfBatches(table, {}));
  const ColumnId changed = row.columns[FindField(table, before.name).value_or(0)].id;
  for (const Field& column : table) {
    std::set<ColumnId> used;
    if (GenerationOf(column)) CollectColumns(TRY(BindGeneration(context, column, row.columns)), used);
    if (used.contains(changed) || (column.name == before.name && IsComputed(column))) {
      return Fail("DELTA_GENERATED_COLUMNS_DEPENDENT_COLUMN_CHANGE",
                  "The table generates the values of {}, and they depend on the type of {}.", QuoteName(column.name),
                  QuoteName(before.name));
    }
  }
  const Value old_default = TRY(Evaluate(context, TRY(DefaultOf(context, before))));
  if (ChangeType(old_default, before.type, after.type, context.session.zone) && CheckDefault(context, after)) return {};
  return Fail("INVALID_DEFAULT_VALUE.DATA_TYPE",
              "The default of {} would be lost or changed as {}. Drop it first, with ALTER COLUMN {} DROP DEFAULT.",
              QuoteName(before.name), after.type.ToSql(), QuoteName(before.name));
}

Status TypeRewriter::Rewrite(const Snapshot& table, Changes& changes) {
  if (table.metadata() != read_under_) passes_.clear();
  read_under_ = table.metadata();
  const auto key_of = [](const AddFile& file) { return FileKey(file.path, file.deletion_vector); };
  std::vector<AddFile> files = TRY(table.Files());
  std::set<std::string> waiting;
  for (const AddFile& file : files) {
    waiting.insert(key_of(file));
    changes.removes.push_back(MakeRemoveFile(file, context_.env.clock.NowMillis()));
  }
  passes_.remove_if([&](const Pass& pass) {
    return !std::ranges::all_of(pass.input, [&](const AddFile& file) { return waiting.contains(key_of(file)); });
  });
  for (const Pass& pass : passes_) {
    for (const AddFile& file : pass.input) waiting.erase(key_of(file));
  }
  std::erase_if(files, [&](const AddFile& file) { return !waiting.contains(key_of(file)); });
  TRY(Write(table, changes.metadata.value(), passes_.emplace_back(std::move(files))));

  int64_t rows = 0;
  for (const Pass& pass : passes_) {
    changes.adds.append_range(pass.output->files());
    rows += pass.output->rows();
  }
  changes.metrics = WriteMetrics(changes.adds, rows);
  // The rows are the same ones, so streams and the change data feed must not give them again.
  for (AddFile& file : changes.adds) file.data_change = false;
  for (RemoveFile& file : changes.removes) file.data_change = false;
  return {};
}

Status TypeRewriter::Write(const Snapshot& table, const Metadata& metadata, Pass& pass) const {
  NewFiles& output = pass.output.emplace(
      transaction_, TRY(MakeTarget(context_.planning, context_.engine, table.location(), metadata)));
  const Schema& after = output.target().schema;
  std::vector<size_t> origins;
  for (const Field& column : after) origins.push_back(FindField(table.schema(), column.name).value_or(0));
  const std::vector<std::vector<AddFile>> jobs = DivideIntoJobs(pass.input);
  return output.Write(jobs.size(), [&](size_t job, const BatchConsumer& sink) {
    return Drain(table, jobs[job], [&](const BatchPtr& batch) -> Status {
      return sink(TRY(InNewTypes(*batch, table.schema(), after, origins, context_.zone)));
    });
  });
}

}  // namespace lakeload
