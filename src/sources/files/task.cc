#include "sources/files/task.h"

#include <arrow/record_batch.h>

#include <algorithm>
#include <map>

#include <ranges>
#include "base/text.h"
#include "formats/container/container_reader.h"
#include "formats/parquet/chunks.h"
#include "formats/source/bad_records.h"
#include "formats/source/settled_file.h"
#include "plan/expr_walk.h"
#include "sources/files/fingerprint.h"
#include "sources/files/planning/source_schema.h"

namespace lakeload {
namespace {

// Reads a task's slices, and notes in its result what became of each.
class TaskReader {
 public:
  TaskReader(const TaskContext& context, const Task& task, ReadRequest request, RejectHandler reject,
             const std::function<bool(int64_t)>& advance, TaskResult& result)
      : task_(task),
        request_(std::move(request)),
        files_(context.env, task, request_.options.listing),
        reader_(request_, std::move(reject)),
        advance_(advance),
        result_(result),
        records_left_(context.validate_rows.value_or(INT64_MAX)) {
    result_.slices.reserve(task.size());
  }

  // Never empty. Null at the end, and after an interruption.
  Result<BatchPtr> Next() {
    while (!result_.interrupted && records_left_ > 0 && (file_ || result_.slices.size() < task_.size())) {
      const Result<BatchPtr> batch = file_ ? reader_.Next(records_left_) : StartSlice();
      if (!batch || !*batch) {
        TRY(EndSlice(batch ? Status() : std::unexpected(batch.error())));
        continue;
      }
      records_left_ -= (*batch)->num_rows();
      result_.interrupted = !advance_(file_->position() - std::exchange(reported_, file_->position()));
      if ((*batch)->num_rows() > 0 && !result_.interrupted) return batch;
    }
    return nullptr;
  }

  ContainerReader& source() { return reader_; }

  // For a later stage's error. It does not count if the file has changed.
  Status FailInLastBatch(int64_t row, const Error& error) {
    return EndSlice(row < 0 ? Failure(error) : reader_.FailAtRow(row, error));
  }

 private:
  Result<BatchPtr> StartSlice() {
    const Slice& slice = task_[result_.slices.size()];
    SliceResult& result = result_.slices.emplace_back();
    input_ = TRY(files_.Next());
    result.left_out = !input_;
    if (!input_) return nullptr;
    const Sequel* pinned = slice.file->pinned();
    const ByteRange hashed = pinned != nullptr ? ByteRange{BlockStart(pinned->loaded_bytes)} : slice.range;
    reported_ = hashed.begin;
    TRY(reader_.Start(*slice.file, file_.emplace(*input_, hashed), slice.range));
    return reader_.Next(records_left_);
  }

  // Of a file that may grow, only the bytes that were read have to be the same.
  Result<bool> HasChanged() {
    const Sequel* pinned = task_[result_.slices.size() - 1].file->pinned();
    if (TRY(input_->HasChanged())) return true;
    return pinned != nullptr &&
           TRY(FingerprintOf(*input_, BlockStart(pinned->loaded_bytes), INT64_MAX)) != pinned->fingerprint;
  }

  Status EndSlice(Status outcome) {
    if (!file_) return outcome;
    // A library that could not read takes the file for damaged.
    if (!outcome && !file_->failure()) outcome = file_->failure();
    SliceResult& result = result_.slices.back();
    result.summary = reader_.summary();
    result.counts = reader_.counts();
    result.parts = reader_.parts();
    if (outcome) outcome = file_->Finish().transform([&](uint64_t sum) { result.fingerprint = sum; });
    file_.reset();
    // A fault in a file that was changing says nothing about the finished file.
    result.left_out = TRY(HasChanged());
    if (!result.left_out && !outcome && request_.options.faults.SkipsCorruptFiles() && IsCorruptFile(outcome.error())) {
      result.corruption = outcome.error().message;
      // The error of a slice that guessed its start has to be checked first.
      const ByteRange& range = task_[result_.slices.size() - 1].range;
      result.left_out = range.begin == 0 || range.first_record;
    }
    result_.interrupted |= result.left_out && result.counts.rows + result.counts.rejects > 0;
    return result.left_out ? Status() : outcome;
  }

  const Task& task_;
  ReadRequest request_;
  SliceOpener files_;
  ContainerReader reader_;
  const std::function<bool(int64_t)>& advance_;
  TaskResult& result_;
  int64_t records_left_;
  std::unique_ptr<InputFile> input_;
  std::optional<FingerprintingFile> file_;
  int64_t reported_ = 0;
};

// Checks rows as the table's writer does, and keeps the first.
class PreviewWriter final : public TableWriter {
 public:
  PreviewWriter(RowChecker checker, std::vector<Row>& preview) : checker_(std::move(checker)), preview_(preview) {}

  Status Write(BatchPtr batch, int64_t& failed_row) override {
    batch = TRY(checker_.Enforce(std::move(batch), failed_row));
    preview_.append_range(
        TRY(ReadRows(*StreamOf({batch->Slice(0, static_cast<int64_t>(kPreviewRows - preview_.size()))}))));
    return {};
  }
  Result<std::vector<AddFile>> Finish() override { return {}; }

 private:
  RowChecker checker_;
  std::vector<Row>& preview_;
};

// For each of the table's columns, the file's column that goes into it unchanged, if one does.
std::vector<std::optional<std::string>> UntouchedSources(const LoadPlan& plan) {
  std::map<ColumnId, const ReadColumn*> columns;
  for (size_t i = 0; i < plan.inputs.size(); ++i) columns.emplace(plan.inputs[i].id, &plan.read.columns[i]);
  std::map<std::string, int> uses;
  for (const TypedExpr& output : plan.outputs) {
    std::set<ColumnId> used;
    CollectColumns(output, used);
    for (const ColumnId id : used) {
      if (columns.contains(id)) ++uses[ToLower(columns[id]->name)];
    }
  }
  std::vector<std::optional<std::string>> sources(plan.outputs.size());
  for (size_t slot = 0; slot < sources.size(); ++slot) {
    if (plan.outputs[slot].kind != TypedKind::kColumn) continue;
    const ReadColumn& column = *columns.at(plan.outputs[slot].column);
    if (column.origin == ColumnOrigin::kContent && column.type == plan.schema[slot].type &&
        uses[ToLower(column.name)] == 1)
      sources[slot] = column.name;
  }
  return sources;
}

// The names of the file's columns in which a filter may see NULL in place of a value that did not fit.
std::vector<std::string> FilteredColumns(const LoadPlan& plan) {
  std::set<ColumnId> used;
  for (const TypedExpr& filter : plan.filters) CollectColumns(filter, used);
  std::vector<std::string> names;
  for (size_t i = 0; i < plan.inputs.size(); ++i) {
    const ReadColumn& column = plan.read.columns[i];
    if (!used.contains(plan.inputs[i].id)) continue;
    // The rescued column and the corrupt record depend on all others.
    if (column.origin >= ColumnOrigin::kRescued) return FieldNames(SchemaOf(plan.read.columns));
    if (!column.type.Is(TypeKind::kString)) names.push_back(column.name);
  }
  return names;
}

class TaskRunner {
 public:
  TaskRunner(const TaskContext& context, const Task& task, const std::function<bool(int64_t)>& advance,
             TaskResult& result)
      : context_(context), plan_(context.plan), task_(task), advance_(advance), result_(result) {}

  Status Run(bool copies_chunks) {
    TRY(writer_.Open(context_.engine,
                     context_.validate_rows
                         ? std::make_unique<PreviewWriter>(TRY(RowChecker::Open(context_.target)), result_.preview)
                         : nullptr));
    TRY(plan_.whole ? RunWholeQuery() : RunRowByRow(copies_chunks));
    if (result_.interrupted) return {};
    result_.bad_records = TRY(log_.Finish());
    result_.output = TRY(writer_.Finish());
    return {};
  }

 private:
  TaskReader& OpenReader(ReadRequest request) {
    const auto keep = [this](const Reject& reject) {
      return writer_.AddReject(reject).and_then([&] { return log_.Add(reject); });
    };
    return reader_.emplace(context_, task_, std::move(request), context_.validate_rows ? RejectHandler() : keep,
                           advance_, result_);
  }

  Status RunRowByRow(bool copies_chunks) {
    TaskReader& reader = OpenReader(plan_.read);
    if (copies_chunks && plan_.read.options.format == FileFormat::kParquet && plan_.filters.empty() &&
        writer_.table_writer().TakesChunks(copy_options_)) {
      copy_options_.sources = UntouchedSources(plan_);
      reader.source().Configure([this](SourceReader& source) { source.OfferChunks(copy_options_); });
    }
    if (!plan_.filters.empty() && std::ranges::none_of(plan_.filters, IsVolatile)) {
      reader.source().Configure([this](SourceReader& source) {
        source.ExcuseRowsOutside(
            {FilteredColumns(plan_), [this](const BatchPtr& batch) { return writer_.shaper().KeptRows(batch); }});
      });
    }
    const TaskWriter::RowTracer trace = [&](int64_t row, Reject& reject) {
      return reader.source().TraceReject(row, reject).and_then([&] { return log_.Add(reject); });
    };
    int64_t parts = 0;
    while (const BatchPtr batch = TRY(reader.Next())) {
      if (std::exchange(parts, reader.source().parts_started()) != reader.source().parts_started())
        writer_.shaper().StartFile();
      int64_t failed_row = -1;
      const Status written = writer_.Write(batch, failed_row, trace, reader.source().copied());
      if (!written) TRY(reader.FailInLastBatch(failed_row, written.error()));
    }
    return {};
  }

  // Reads no rescued column that the query does not select, as the values that it took in would be lost.
  [[nodiscard]] ReadRequest RequestFor(std::span<const size_t> columns) const {
    ReadRequest request = Narrowed(plan_.read, columns);
    const auto others = std::ranges::remove_if(
        request.columns.begin() + std::ssize(columns), request.columns.end(),
        [](const ReadColumn& column) { return !column.IsInFile() || column.conversion > Conversion::kInferred; });
    request.columns.erase(others.begin(), others.end());
    return request;
  }

  Status RunWholeQuery() {
    plan_.whole->source->read = [this](std::span<const size_t> columns) -> Result<StreamPtr> {
      const auto first = std::ranges::to<std::vector>(std::views::iota(size_t{0}, columns.size()));
      return SelectColumns(StreamFrom([&reader = OpenReader(RequestFor(columns))] { return reader.Next(); }), first);
    };
    StreamPtr rows = TRY(context_.engine.Run(plan_.whole->query));
    int64_t failed_row = -1;
    while (const BatchPtr batch = TRY(rows->Next())) TRY(writer_.Write(batch, failed_row));
    rows.reset();
    // The files are recorded as loaded even if the query did not need all of their rows.
    TaskReader& reader = reader_ ? *reader_ : OpenReader(RequestFor({}));
    while (TRY(reader.Next())) {
    }
    return {};
  }

  const TaskContext& context_;
  const LoadPlan& plan_;
  const Task& task_;
  const std::function<bool(int64_t)>& advance_;
  TaskResult& result_;
  BadRecordsLog log_{context_.env.storage, plan_.read.options.faults, "bad_records"};
  ChunkCopyOptions copy_options_;
  std::optional<TaskReader> reader_;
  TaskWriter writer_{context_.env, plan_, context_.target};
};

}  // namespace

TaskResult RunTask(const TaskContext& context, const Task& task, const std::function<bool(int64_t)>& advance) {
  TaskResult result;
  Status ran = TaskRunner(context, task, advance, result).Run(/*copies_chunks=*/true);
  if (FailedWith(ran, ErrorKind::kNeedsDecoding))
    ran = TaskRunner(context, task, advance, result = {}).Run(/*copies_chunks=*/false);
  if (!ran) result.error = ran.error();
  return result;
}

void TaskResult::HandTo(Transaction::Files& owner, const std::string& table_location) const {
  output.HandTo(owner, table_location);
  if (bad_records) owner.AddSideFile(*bad_records);
}

}  // namespace lakeload
