#include "flow/task_writer.h"

#include <arrow/record_batch.h>

#include "formats/source/discovery.h"
#include "sql/flows.h"
#include "types/text/value_text.h"

namespace lakeload {

void TaskOutput::Add(const TaskOutput& other) {
  rows += other.rows;
  expectations.Add(other.expectations);
  files.append_range(other.files);
  rejects.append_range(other.rejects);
}

int64_t TaskOutput::CountRejects() const {
  int64_t count = 0;
  for (const RejectFile& file : rejects) count += file.rows;
  return count;
}

void TaskOutput::HandTo(Transaction::Files& owner, const std::string& table_location) const {
  owner.Add(files);
  for (const RejectFile& file : rejects) owner.AddSideFile(LedgerPath(table_location, file.name));
}

Status TaskWriter::Open(Engine& engine, std::unique_ptr<TableWriter> writer) {
  shaper_.emplace(TRY(Shaper::Open(plan_, engine)));
  if (target_.new_fill) fill_ = TRY(target_.new_fill());
  if (target_.new_expectations) expect_ = TRY(target_.new_expectations());
  writer_ = writer ? std::move(writer) : TRY(TableWriter::Open(env_, target_));
  return {};
}

// What the query made of the source's row, as JSON. It is the same each time that the row is read.
std::string TaskWriter::RecordOf(const arrow::RecordBatch& batch, int64_t row) const {
  Schema fields;
  Value::Items values;
  for (const auto& [slot, given] : plan_.given) {
    const auto input = std::ranges::find(plan_.inputs, plan_.outputs[slot].column, &BoundColumn::id);
    if (given != GivenColumn::kFromRow || input == plan_.inputs.end() || plan_.schema[slot].name == kOperationColumn)
      continue;
    fields.push_back({plan_.schema[slot].name, input->type});
    values.push_back(ValueAt(*batch.column(static_cast<int>(input - plan_.inputs.begin())), row));
  }
  std::string json;
  AppendValueJson(Value(std::move(values)), DataType::Struct(std::move(fields)), plan_.zone, json);
  return json;
}

Status TaskWriter::Write(const BatchPtr& batch, int64_t& failed_row, const RowTracer& trace,
                         const CopiedRowGroup* copied) {
  const auto reject_row = [&](int64_t row, std::optional<std::string> column, const std::string& reason) -> Status {
    Reject reject{.path = plan_.reject_path, .column = std::move(column), .reason = reason};
    if (trace) TRY(trace(row, reject));
    if (!trace) reject.record = RecordOf(*batch, row);
    return plan_.known_rejects.contains(reject.record) ? Status() : AddReject(reject);
  };
  const auto write = [&]() -> Status {
    BatchPtr shaped =
        TRY(shaper().Shape(batch, failed_row, plan_.rejects_misfits ? Shaper::MisfitHandler(reject_row) : nullptr));
    if (shaped->num_rows() == 0) return {};
    if (fill_) shaped = TRY(fill_(std::move(shaped), failed_row));
    std::set<int64_t> dropped;
    const auto drop = [&](int64_t row, const std::string& reason) {
      dropped.insert(row);
      return reject_row(shaper().InputRow(row), std::nullopt, reason);
    };
    if (expect_) TRY(expect_(shaped, expectations_, drop, failed_row));
    if (!dropped.empty()) shaped = TRY(shaper().Keep(shaped, [&](int64_t row) { return !dropped.contains(row); }));
    rows_ += shaped->num_rows();
    return copied != nullptr ? writer_->WriteCopied(shaped, *copied) : writer_->Write(std::move(shaped), failed_row);
  };
  Status written = write();
  if (!written) failed_row = shaper().InputRow(failed_row);
  return written;
}

Result<TaskOutput> TaskWriter::Finish() {
  TaskOutput output{rows_, expectations_};
  if (const std::optional<RejectFile> file = TRY(rejects_.Finish())) output.rejects = {*file};
  output.files = TRY(writer_->Finish());
  return output;
}

Result<std::set<std::string>> RejectedRecords(const Ledger& ledger, const std::string& path) {
  const size_t record = FindField(RejectSchema(), "record").value_or(0);
  std::set<std::string> records;
  for (const RejectFile& file : ledger.manifest().rejects) {
    for (const Row& row : TRY(ReadRows(*TRY(ReadRejects(ledger.table(), file))))) {
      if (row[0].text() == path) records.insert(row[record].text());
    }
  }
  return records;
}

void NoticeRejects(const Monitor& monitor, int64_t count, std::vector<std::string> paths) {
  if (count > 0)
    NoticeFiles(monitor, std::move(paths),
                Format("Kept {} bad {} in load_rejects", count, count == 1 ? "record" : "records"));
}

}  // namespace lakeload
