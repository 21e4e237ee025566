#include "table/table_writer.h"

#include <arrow/record_batch.h>
#include <malloc.h>

#include <algorithm>
#include <numeric>

#include "base/memory_budget.h"
#include "base/random.h"
#include "base/text.h"
#include "base/threads.h"
#include "delta/data_files.h"
#include "delta/schema/column_mapping.h"
#include "formats/parquet/chunks.h"
#include "formats/parquet/stored_names.h"
#include "storage/path.h"
#include "table/partition_sorter.h"
#include "table/partitioner.h"
#include "table/void_columns.h"
#include "table/write_options.h"

namespace lakeload {
namespace {

// For the waiting rows and open row groups of one writer. With less, a thousand partitions get several small files from
// each.
int64_t MostHeldBytes() {
  constexpr int64_t kForAllThreads = 704 << 20;
  return std::clamp<int64_t>(kForAllThreads / static_cast<int64_t>(WorkerCount()), 112 << 20, kForAllThreads / 2);
}

constexpr int64_t kLeastHeldBytes = 16 << 20;

// Takes a descriptor only once there is something to write, as most partitions' files are written in one go.
class LazyFile final : public OutputFile {
 public:
  LazyFile(Storage& storage, std::string path) : storage_(storage), path_(std::move(path)) {}

  Status Append(std::string_view bytes) override {
    if (!file_) file_ = TRY(storage_.Create(path_));
    return file_->Append(bytes);
  }
  Status Close() override { return file_->Close(); }

 private:
  Storage& storage_;
  std::string path_;
  std::unique_ptr<OutputFile> file_;
};

std::string_view FileEnding(ParquetCodec codec) {
  switch (codec) {
    case ParquetCodec::kNone: return ".parquet";
    case ParquetCodec::kSnappy: return ".snappy.parquet";
    case ParquetCodec::kGzip: return ".gz.parquet";
    case ParquetCodec::kZstd: return ".zstd.parquet";
  }
  std::unreachable();
}

std::vector<int> PartitionIndices(const TableTarget& target, const Schema& stored) {
  std::vector<int> indices;
  indices.reserve(target.partition_columns.size());
  for (const std::string& name : target.partition_columns)
    indices.push_back(static_cast<int>(FindField(stored, name).value_or(0)));
  return indices;
}

// The property names columns as queries do, and statistics as the files do.
Properties WithStoredStatsColumns(Properties properties, const Schema& stored) {
  const auto list = properties.find("delta.dataSkippingStatsColumns");
  if (list == properties.end()) return properties;
  const std::string names = ReplaceAll(list->second, "`", "");
  std::vector<std::string> paths;
  for (const std::string_view name : Split(names, ',')) {
    std::vector<std::string> path;
    const Schema* fields = &stored;
    // A column's own name may hold a dot.
    for (const std::string_view part :
         FindField(stored, Trim(name)) ? std::vector{Trim(name)} : Split(Trim(name), '.')) {
      const std::optional<size_t> slot = FindField(*fields, part);
      path.push_back(slot ? StoredName((*fields)[*slot]) : std::string(part));
      if (slot) fields = &(*fields)[*slot].type.children();
    }
    paths.push_back(Join(path, "."));
  }
  list->second = Join(paths, ",");
  return properties;
}

class PartitionedWriter final : public TableWriter {
 public:
  PartitionedWriter(Env env, const TableTarget& target, const Schema& stored, const ParquetWriteOptions& options,
                    RowChecker checker, MemoryBudget::Share memory)
      : env_(env),
        target_(target),
        properties_(WithStoredStatsColumns(target.properties, stored)),
        options_(options),
        memory_(std::move(memory)),
        checker_(std::move(checker)),
        partitioner_(PartitionIndices(target, stored)) {
    const std::vector<int> partition_indices = PartitionIndices(target, stored);
    for (const int index : partition_indices)
      partition_schema_.push_back({StoredName(stored[index]), stored[index].type});
    for (int index = 0; index < std::ssize(stored); ++index) {
      if (std::ranges::contains(partition_indices, index)) continue;
      data_indices_.push_back(index);
      data_schema_.push_back(stored[index]);
    }
    // A table can have rows before it has a column, but some readers refuse a Parquet file without one. Under column
    // mapping they also want an id, and no real column gets this one.
    if (target.schema.empty())
      data_schema_.push_back({"_lakeload_no_column", TypeKind::kBoolean, true, {{kStoredIdKey, "0"}}});
    arrow_schema_ = ToArrowSchema(data_schema_);
    if (partition_schema_.empty()) partitions_.resize(kCopies + 1);
  }
  ~PartitionedWriter() override {
    for (const AddFile& file : finished_)
      std::ignore = env_.storage.Delete(ResolveFilePath(target_.location, file.path));
  }

  Status Write(BatchPtr batch, int64_t& failed_row) override {
    if (batch->num_rows() == 0) return {};
    batch = TRY(checker_.Enforce(std::move(batch), failed_row));
    if (has_void_) batch = WithoutVoidFields(*batch, target_.schema);
    if (target_.schema.empty())
      batch = arrow::RecordBatch::Make(arrow_schema_, batch->num_rows(),
                                       {TRY(RepeatValue(TypeKind::kBoolean, {}, batch->num_rows()))});
    if (partition_schema_.empty()) {
      TRY(TRY(WriterOf(0))->Write(*batch));
      return FinishIfFull(0);
    }
    std::vector<uint32_t> numbers;
    partitioner_.Assign(*batch, numbers);
    while (partitions_.size() < partitioner_.size()) {
      const Status added = AddPartition(partitioner_.ValuesOf(partitions_.size()));
      if (!added) failed_row = std::ranges::find(numbers, partitions_.size()) - numbers.begin();
      TRY(Status(added));
    }
    // Batches come with any names, and only those with the same can be joined.
    batch = arrow::RecordBatch::Make(arrow_schema_, batch->num_rows(),
                                     TRY(FromArrow(batch->SelectColumns(data_indices_)))->columns());
    return sorter_.Add(std::move(batch), numbers) ? Distribute() : Status();
  }

  Result<std::vector<AddFile>> Finish() override {
    TRY(Distribute());
    TRY(FinishFiles(OpenPartitions()));
    return std::exchange(finished_, {});
  }

  bool TakesChunks(ChunkCopyOptions& copy_options) const override {
    copy_options.codecs = {options_.codec};
    if (!target_.properties.contains(std::string(kCodecProperty))) copy_options.codecs.push_back(ParquetCodec::kZstd);
    copy_options.delta_integers = options_.delta_integers;
    return partition_schema_.empty() && !target_.schema.empty() && checker_.DemandsNothing() && !target_.new_fill &&
           !target_.new_expectations && !has_void_;
  }

  Status WriteCopied(const BatchPtr& batch, const CopiedRowGroup& group) override {
    std::unique_ptr<ParquetWriter>& writer = partitions_[kCopies].writer;
    const auto copier = [&] -> auto& { return static_cast<CopyingWriter&>(*writer); };
    if (writer && !copier().Takes(group)) TRY(FinishFiles({kCopies}));
    if (!writer) writer = TRY(CopyingWriter::Open(NewFile(kCopies, group.codec), data_schema_, options_, group));
    return TRY(copier().WriteBeside(*batch, group)) ? FinishIfFull(kCopies) : Status();
  }

 private:
  // A table without partitions has one open file for rows, and this one for copied chunks.
  static constexpr size_t kCopies = 1;

  struct Partition {
    Row values;
    std::string folder;
    // Of the open file, if there is one.
    std::string relative_path;
    std::unique_ptr<ParquetWriter> writer;
    int64_t held_bytes = 0;
  };

  Status AddPartition(const Row& values) {
    partitions_.push_back({values, TRY(PartitionFolder(partition_schema_, values))});
    return {};
  }

  std::unique_ptr<OutputFile> NewFile(size_t number, ParquetCodec codec) {
    Partition& partition = partitions_[number];
    const std::string name = Format("part-00000-{}-c000{}", NewUuid(), FileEnding(codec));
    partition.relative_path = partition.folder.empty() ? name : JoinPath(partition.folder, name);
    if (!target_.folder.empty()) partition.relative_path = JoinPath(target_.folder, partition.relative_path);
    return std::make_unique<LazyFile>(env_.storage, JoinPath(target_.location, partition.relative_path));
  }

  Result<ParquetWriter*> WriterOf(size_t number) {
    std::unique_ptr<ParquetWriter>& writer = partitions_[number].writer;
    if (!writer) writer = TRY(ParquetWriter::Open(NewFile(number, options_.codec), data_schema_, options_));
    return writer.get();
  }

  Status FinishIfFull(size_t number) {
    return partitions_[number].writer->EstimatedBytes() >= file_bytes_ ? FinishFiles({number}) : Status();
  }

  [[nodiscard]] std::vector<size_t> OpenPartitions() const {
    std::vector<size_t> numbers(partitions_.size());
    std::ranges::iota(numbers, size_t{0});
    std::erase_if(numbers, [&](size_t number) { return !partitions_[number].writer && !sorter_.IsWaiting(number); });
    return numbers;
  }

  Result<AddFile> Close(size_t number) {
    TRY(sorter_.Release(number, [&](size_t, const arrow::RecordBatch& batch, std::span<const int32_t> rows) -> Status {
      return TRY(WriterOf(number))->WriteRows(batch, rows);
    }));
    Partition& partition = partitions_[number];
    ParquetFileSummary summary = TRY(std::exchange(partition.writer, nullptr)->Finish());
    if (target_.schema.empty()) summary.columns.clear();
    return MakeAddFile(partition.relative_path, partition_schema_, partition.values, summary, properties_,
                       env_.clock.NowMillis());
  }

  // Many at once, as each waits for the disk or the bucket.
  Status FinishFiles(const std::vector<size_t>& numbers) {
    constexpr size_t kFilesPerThread = 16;
    constexpr size_t kMostThreads = 8;
    std::vector<Result<AddFile>> files(numbers.size());
    ParallelFor(
        numbers.size(), [&](size_t i) { files[i] = Close(numbers[i]); },
        std::clamp<size_t>(numbers.size() / kFilesPerThread, 1, kMostThreads));
    Status status;
    for (size_t i = 0; i < numbers.size(); ++i) {
      held_bytes_ -= std::exchange(partitions_[numbers[i]].held_bytes, 0);
      if (files[i]) finished_.push_back(*std::move(files[i]));
      if (!files[i] && status) status = Failure(files[i].error());
    }
    return status;
  }

  Status Distribute() {
    TRY(sorter_.Distribute(std::bind_front(&PartitionedWriter::WriteShare, this)));
    if (held_bytes_ + sorter_.WaitingBytes() <= most_held_bytes_) return {};
    // Waiting rows free their memory only together.
    std::vector<size_t> waiting = OpenPartitions();
    std::erase_if(waiting, [&](size_t number) { return !sorter_.IsWaiting(number); });
    return FinishFiles(waiting);
  }

  Status WriteShare(size_t number, const arrow::RecordBatch& batch, std::span<const int32_t> rows) {
    ParquetWriter& writer = *TRY(WriterOf(number));
    TRY(writer.WriteRows(batch, rows));
    const int64_t held = writer.HeldBytes();
    held_bytes_ += held - std::exchange(partitions_[number].held_bytes, held);
    TRY(FinishIfFull(number));
    const int64_t room = std::max(most_held_bytes_ - sorter_.WaitingBytes(), most_held_bytes_ / 8);
    return held_bytes_ > room ? FinishLargest(room / 4 * 3) : Status();
  }

  // Ending files, rather than row groups, also bounds the open descriptors.
  Status FinishLargest(int64_t bytes_to_leave) {
    std::vector<size_t> numbers = OpenPartitions();
    std::ranges::sort(numbers, std::greater(), [&](size_t number) { return partitions_[number].held_bytes; });
    size_t count = 0;
    for (int64_t left = held_bytes_; left > bytes_to_leave; ++count) left -= partitions_[numbers[count]].held_bytes;
    numbers.resize(count);
    TRY(FinishFiles(numbers));
    // From now on freed buffers lie among the live ones, and take their share of the memory.
    most_held_bytes_ = *memory_ / 8 * 7;
    malloc_trim(0);
    return {};
  }

  Env env_;
  const TableTarget& target_;
  bool has_void_ = WithoutVoidFields(target_.schema) != target_.schema;
  Properties properties_;
  ParquetWriteOptions options_;
  int64_t file_bytes_ = TargetFileBytes(target_.properties);
  // Null without partitions, as there is then only one open row group.
  MemoryBudget::Share memory_;
  int64_t most_held_bytes_ = memory_ ? *memory_ : 0;
  RowChecker checker_;
  Schema partition_schema_;
  Schema data_schema_;
  std::shared_ptr<arrow::Schema> arrow_schema_;
  std::vector<int> data_indices_;

  Partitioner partitioner_;
  PartitionSorter sorter_{std::min(file_bytes_, int64_t{1} << 20)};

  std::vector<Partition> partitions_;
  int64_t held_bytes_ = 0;
  std::vector<AddFile> finished_;
};

}  // namespace

Result<std::unique_ptr<TableWriter>> TableWriter::Open(Env env, const TableTarget& target) {
  const ParquetWriteOptions options = TRY(WriteOptionsOf(target.properties));
  const Schema stored = WithoutVoidFields(TRY(SchemaToWrite(target.schema, target.properties)));
  MemoryBudget::Share memory;
  if (!target.partition_columns.empty())
    memory = TRY(MemoryBudget::OfProcess())->TakeWithoutWaiting(kLeastHeldBytes, MostHeldBytes());
  return std::make_unique<PartitionedWriter>(env, target, stored, options, TRY(RowChecker::Open(target)),
                                             std::move(memory));
}

}  // namespace lakeload
