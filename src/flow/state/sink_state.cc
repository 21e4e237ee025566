#include "flow/state/sink_state.h"

#include <arrow/record_batch.h>
#include <algorithm>
#include <nlohmann/json.hpp>

#include <arrow/array.h>
#include "delta/schema/column_mapping.h"
#include "delta/schema/schema_json.h"
#include "delta/schema/validation.h"
#include "plan/key_set.h"
#include "query/table_target.h"
#include "storage/path.h"
#include "types/text/value_text.h"

namespace lakeload {
namespace {

// Small enough that a batch with a few keys reads little, however much state there is.
constexpr int64_t kFileBytes = 8 << 20;
constexpr size_t kMostSmallFiles = 16;
// A batch with more is taken to touch all files.
constexpr int64_t kMostKeys = 1'000'000;

}  // namespace

Status SinkState::Writer::Write(BatchPtr batch) {
  int64_t failed_row = -1;
  return writer_->Write(std::move(batch), failed_row);
}

std::vector<AddFile> SinkState::FilesOf(const std::string& name) const {
  const StateFiles& all = target_.ledger.manifest().state_files;
  return all.contains(name) ? all.at(name) : std::vector<AddFile>();
}

Result<BoundQuery> SinkState::Scan(const Schema& schema, std::vector<AddFile> files, bool positions) const {
  const Snapshot plain = TRY(target_.ledger.table().WithMetadata({.schema_json = SchemaToJson(schema)}));
  return ScanOf(planning_, TRY(TableSource::Open(plain, std::move(files), positions)));
}

Status SinkState::RestrictToKeys(TableSource& source, size_t slot, const BoundQuery& keys) const {
  const DataType& type = source.schema()[slot].type;
  if (source.files().empty() || type.IsNested() || type.IsFloating() || type != keys.columns[0].type) return {};
  std::vector<ArrayPtr> values;
  int64_t count = 0;
  TRY(Drain(context_.engine, {MakePlan(PlanNode::Sort{.limit = kMostKeys}, {keys.plan}), {keys.columns[0]}},
            [&](const BatchPtr& batch) {
              count += values.emplace_back(batch->column(0))->length();
              return Status();
            }));
  if (count < kMostKeys) source.RestrictToKeys(slot, std::make_shared<KeySet>(type, values));
  return {};
}

Result<const TableSource*> SinkState::RestrictToKeys(const BoundQuery& scan, const BoundQuery& keys) const {
  auto& source = static_cast<TableSource&>(*std::get<PlanNode::Scan>(scan.plan->step).source);
  TRY(RestrictToKeys(source, 0, keys));
  return &source;
}

Result<SinkState::Writer*> SinkState::NewWriter(const Schema& schema) {
  Writer& writer = writers_.emplace_back();
  writer.target_ = {.location = target_.transaction.location(),
                    .schema = schema,
                    .properties = {{"delta.targetFileSize", std::to_string(kFileBytes)},
                                   {"delta.dataSkippingNumIndexedCols", "1"},
                                   // Sorted keys and sequences then take a few bits each.
                                   {"lakeload.parquet.deltaIntegers", "true"}},
                    .folder = std::string(kLedgerFolder)};
  writer.writer_ = TRY(TableWriter::Open(planning_.env, writer.target_));
  return &writer;
}

Result<std::vector<AddFile>> SinkState::Close(Writer& writer) {
  std::vector<AddFile> files = TRY(std::exchange(writer.writer_, nullptr)->Finish());
  owned_.Add(files);
  return files;
}

Result<std::vector<AddFile>> SinkState::Write(const BoundQuery& rows) {
  Writer& writer = *TRY(NewWriter(rows.ToSchema()));
  TRY(Drain(context_.engine, rows, std::bind_front(&Writer::Write, &writer)));
  return Close(writer);
}

Result<NewFiles*> SinkState::NewTableFiles(const Metadata& metadata) {
  return &table_files_.emplace(target_.transaction,
                               TRY(MakeTarget(planning_, context_.engine, target_.transaction.location(), metadata)));
}

void SinkState::Keep(const std::string& name, std::vector<AddFile> files) {
  for (const AddFile& file : files) owned_.KeepAsSideFile(file);
  batch_.entries.state_files[name] = std::move(files);
}

Status SinkState::KeepCompacted(const std::string& name, const Schema& schema, std::vector<AddFile> files,
                                const std::function<void(PlanBuilder&, const BoundQuery&)>& shrink) {
  const auto small =
      std::ranges::stable_partition(files, [](const AddFile& file) { return file.size >= kFileBytes / 2; });
  if (small.size() > kMostSmallFiles) {
    const BoundQuery rows = TRY(Scan(schema, {small.begin(), small.end()}));
    PlanBuilder plan(planning_, rows.plan);
    shrink(plan, rows);
    files.erase(small.begin(), small.end());
    // Sorted, so that each file has a narrow range of keys.
    files.append_range(TRY(Write({MakePlan(PlanNode::Sort{{{rows.columns[0].id}}}, {plan.plan()}), rows.columns})));
  }
  Keep(name, std::move(files));
  return {};
}

Status SinkState::CheckShape(const std::string& key, const std::string& shape, std::string_view what_changed) {
  const std::string stored = nlohmann::json::parse(target_.ledger.StateOf(key)).value("shape", shape);
  if (stored != shape) {
    return Fail("STATE_STORE_SCHEMA_NOT_COMPATIBLE",
                "The table's state is for {}, and the flow now has {}. {} cannot change, unless the table starts over, "
                "as with REFRESH ... FULL.",
                stored, shape, what_changed);
  }
  batch_.entries.states[key] = nlohmann::json{{"shape", shape}}.dump();
  return {};
}

Status SinkState::Reject(const Schema& schema, Row row, const std::string& reason) {
  lakeload::Reject reject{.path = batch_.progress.source, .reason = reason};
  AppendValueJson(Value(std::move(row)), DataType::Struct(schema), planning_.session.zone, reject.record);
  if (batch_.may_repeat_rows && !known_rejects_) known_rejects_ = TRY(RejectedRecords(target_.ledger, reject.path));
  return known_rejects_ && known_rejects_->contains(reject.record) ? Status() : rejects_.Add(reject);
}

Status SinkState::RejectAll(const BoundQuery& rows, const std::string& reason) {
  const Schema schema = rows.ToSchema();
  return Drain(context_.engine, rows, [&](const BatchPtr& batch) -> Status {
    for (Row& row : TRY(ReadRows(*StreamOf({batch})))) TRY(Reject(schema, std::move(row), reason));
    return {};
  });
}

Status SinkState::Finish() {
  if (const std::optional<RejectFile> file = TRY(rejects_.Finish())) {
    owned_.AddSideFile(LedgerPath(target_.transaction.location(), file->name));
    batch_.written.rejects.push_back(*file);
  }
  return {};
}

}  // namespace lakeload
