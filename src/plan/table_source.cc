#include "plan/table_source.h"

#include <arrow/array/builder_primitive.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <numeric>

#include "delta/data_files.h"
#include "delta/deletion_vector.h"
#include "delta/schema/column_mapping.h"
#include "formats/parquet/reader.h"
#include "plan/key_set.h"
#include "plan/skipping.h"
#include "types/keep_rows.h"

namespace lakeload {
namespace {

// A larger file is shared among threads, by its row groups.
constexpr int64_t kPartBytes = 16 << 20;

// Where one column of the batches comes from: the data file, the row's position, or a constant.
struct ColumnSource {
  std::optional<int> stored;
  std::optional<ConstantColumn> constant;
};

// A column of the data file, and the values in it that are wanted.
struct KeyColumn {
  int index = 0;
  std::shared_ptr<const KeySet> keys;
};

class FileStream final : public BatchStream {
 public:
  FileStream(std::unique_ptr<ParquetReader> reader, int share, int shares, Schema stored,
             std::vector<ColumnSource> sources, const Schema& schema, bool is_encoded, IsRowDeleted is_deleted,
             KeyColumn key)
      : reader_(std::move(reader)),
        next_group_(reader_->row_groups() * share / shares),
        end_group_(reader_->row_groups() * (share + 1) / shares),
        stored_(std::move(stored)),
        sources_(std::move(sources)),
        schema_(ToArrowSchema(schema)),
        is_encoded_(is_encoded && !is_deleted && !key.keys),
        is_deleted_(std::move(is_deleted)),
        key_(std::move(key)) {
    for (int group = 0; group < next_group_; ++group) next_row_ += reader_->RowsIn(group);
  }

  Result<BatchPtr> Next() override {
    while (true) {
      while (const BatchPtr stored = batches_ ? TRY(batches_->Next()) : nullptr) {
        BatchPtr batch = TRY(key_.keys ? WithKeys(stored) : WithoutDeleted(*stored));
        next_row_ += stored->num_rows();
        if (batch->num_rows() > 0) return batch;
      }
      if (next_group_ == end_group_) return nullptr;
      batches_ =
          TRY(is_encoded_ ? reader_->ReadEncoded(stored_, next_group_++) : reader_->Read(stored_, next_group_++));
    }
  }

 private:
  Result<BatchPtr> WithoutDeleted(const arrow::RecordBatch& stored) {
    BatchPtr batch = TRY(Complete(stored, std::identity()));
    if (!is_deleted_) return batch;
    return KeepRows(std::move(batch), [&](int64_t row) { return !is_deleted_(next_row_ + row); });
  }

  Result<BatchPtr> WithKeys(const BatchPtr& stored) {
    std::vector<int32_t> rows = key_.keys->Select(*stored->column(key_.index));
    if (is_deleted_) std::erase_if(rows, [&](int32_t row) { return is_deleted_(next_row_ + row); });
    const arrow::Int32Array indices(std::ssize(rows), arrow::Buffer::Wrap(rows));
    const arrow::Datum taken = TRY(FromArrow(arrow::compute::Take(stored, indices)));
    return Complete(*taken.record_batch(), [&](int64_t row) { return rows[row]; });
  }

  // `index_of` tells where a row stood in the batch that was read.
  Result<BatchPtr> Complete(const arrow::RecordBatch& stored, const auto& index_of) {
    const int64_t rows = stored.num_rows();
    arrow::ArrayVector columns;
    for (ColumnSource& source : sources_) {
      if (source.stored) {
        columns.push_back(stored.column(*source.stored));
      } else if (source.constant) {
        columns.push_back(TRY(source.constant->Rows(rows)));
      } else {
        arrow::Int64Builder positions;
        TRY(FromArrow(positions.Reserve(rows)));
        for (int64_t row = 0; row < rows; ++row) positions.UnsafeAppend(next_row_ + index_of(row));
        columns.push_back(TRY(FromArrow(positions.Finish())));
      }
    }
    return arrow::RecordBatch::Make(schema_, rows, std::move(columns));
  }

  std::unique_ptr<ParquetReader> reader_;
  int next_group_;
  int end_group_;
  Schema stored_;
  std::vector<ColumnSource> sources_;
  std::shared_ptr<arrow::Schema> schema_;
  bool is_encoded_;
  IsRowDeleted is_deleted_;
  KeyColumn key_;
  StreamPtr batches_;
  int64_t next_row_ = 0;
};

class DeltaSource final : public TableSource {
 public:
  DeltaSource(Snapshot table, Schema stored, std::vector<AddFile> files, bool positions)
      : table_(std::move(table)),
        schema_(WithoutMapping(table_.schema())),
        stored_(std::move(stored)),
        files_(std::move(files)),
        candidates_(files_.size()) {
    std::ranges::iota(candidates_, size_t{0});
    partition_names_.resize(schema_.size());
    for (const std::string& name : table_.metadata().partition_columns)
      partition_names_[FindField(schema_, name).value_or(0)] = PartitionKey(stored_, name);
    if (positions) schema_.append_range(Schema{{"_file_index", TypeKind::kLong}, {"_row_index", TypeKind::kLong}});
  }

  [[nodiscard]] const Schema& schema() const override { return schema_; }
  [[nodiscard]] const Snapshot& table() const override { return table_; }
  [[nodiscard]] const std::vector<AddFile>& files() const override { return files_; }
  [[nodiscard]] const std::vector<size_t>& candidates() const override { return candidates_; }

  void Restrict(const TypedExpr& condition, std::span<const ColumnId> columns) override {
    columns = columns.first(table_.schema().size());
    std::erase_if(candidates_, [&](size_t index) {
      FileStatistics statistics = ReadStatistics(files_[index], stored_);
      return !MayMatch(condition, [&](ColumnId id) -> const ValueRange* {
        const auto column = static_cast<size_t>(std::ranges::find(columns, id) - columns.begin());
        if (column == columns.size()) return nullptr;
        if (partition_names_[column].empty()) return &statistics.columns[column];
        const Result<Value> value = PartitionValue(files_[index], column);
        return value ? &(statistics.columns[column] = ValueRange::Single(*value)) : nullptr;
      });
    });
  }

  void RestrictToKeys(size_t column, std::shared_ptr<const KeySet> keys) override {
    std::erase_if(candidates_, [&](size_t index) {
      const Result<Value> partition =
          partition_names_[column].empty() ? Value() : PartitionValue(files_[index], column);
      if (partition && !partition->is_null()) return !keys->MayHoldAny(ValueRange::Single(*partition));
      return !keys->MayHoldAny(ReadStatistics(files_[index], {stored_[column]}).columns[0]);
    });
    key_ = {static_cast<int>(column), std::move(keys)};
  }

  // Good enough to choose the order of joins, without parsing each file's statistics.
  Result<int64_t> EstimateRows() override {
    if (candidates_.empty()) return 0;
    const AddFile& largest =
        files_[std::ranges::max(candidates_, {}, [&](size_t index) { return files_[index].size; })];
    const auto rows = static_cast<double>(ReadStatistics(largest, {}).rows.value_or(largest.size / 100));
    double bytes = 0;
    for (const size_t index : candidates_) bytes += static_cast<double>(files_[index].size);
    return static_cast<int64_t>(bytes * rows / static_cast<double>(std::max<int64_t>(largest.size, 1)));
  }

  Result<SourceParts> Read(std::vector<size_t> columns) override {
    std::vector<Part> parts;
    for (const size_t file : candidates_) {
      const auto shares = static_cast<int>(std::clamp<int64_t>(files_[file].size / kPartBytes, 1, 1024));
      for (int share = 0; share < shares; ++share) parts.push_back({file, share, shares});
    }
    const auto opener = [&](bool is_encoded) {
      return [=, this](size_t part) { return OpenPart(parts[part], columns, is_encoded); };
    };
    return SourceParts{parts.size(), opener(false), opener(true)};
  }

 private:
  struct Part {
    size_t file;
    int share;
    int shares;
  };

  [[nodiscard]] Result<Value> PartitionValue(const AddFile& file, size_t column) const {
    const auto text = file.partition_values.find(partition_names_[column]);
    return text == file.partition_values.end()
               ? Value()
               : PartitionValueFromText(text->second, schema_[column].type, table_.zone());
  }

  [[nodiscard]] Result<StreamPtr> OpenPart(const Part& part, const std::vector<size_t>& columns,
                                           bool is_encoded) const {
    const AddFile& file = files_[part.file];
    Schema schema;
    Schema stored;
    std::vector<ColumnSource> sources;
    KeyColumn key;
    for (const size_t column : columns) {
      const Field& field = schema.emplace_back(schema_[column]);
      ColumnSource& source = sources.emplace_back();
      if (column == table_.schema().size()) source.constant.emplace(field.type, static_cast<int64_t>(part.file));
      if (column >= table_.schema().size()) continue;
      if (partition_names_[column].empty()) {
        source.stored = static_cast<int>(stored.size());
        if (std::cmp_equal(column, key_.index)) key = {*source.stored, key_.keys};
        stored.push_back(stored_[column]);
      } else {
        source.constant.emplace(field.type, TRY(PartitionValue(file, column)));
      }
    }
    const std::string path = ResolveFilePath(table_.location(), file.path);
    auto input = TRY(IfFound(table_.env().storage.Open(path)));
    if (!input) {
      return Fail({"FAILED_READ_FILE.FILE_NOT_EXIST", ErrorKind::kDataFileMissing},
                  "Version {} of the table needs {}, which is gone. VACUUM deletes the files of old versions.",
                  table_.version(), path);
    }
    IsRowDeleted is_deleted = TRY(ReadDeletionVector(table_.env().storage, table_.location(), file));
    return std::make_unique<FileStream>(TRY(ParquetReader::Open(*std::move(input))), part.share, part.shares,
                                        std::move(stored), std::move(sources), schema, is_encoded,
                                        std::move(is_deleted), std::move(key));
  }

  Snapshot table_;
  Schema schema_;
  Schema stored_;
  // For each of the table's columns, its name in the partition values. Empty for others.
  std::vector<std::string> partition_names_;
  std::vector<AddFile> files_;
  std::vector<size_t> candidates_;
  // Its index is among the table's columns.
  KeyColumn key_;
};

}  // namespace

Result<std::shared_ptr<TableSource>> TableSource::Open(const Snapshot& table, std::optional<std::vector<AddFile>> files,
                                                       bool positions) {
  Schema stored = TRY(SchemaToRead(table));
  return std::make_shared<DeltaSource>(table, std::move(stored), files ? *std::move(files) : TRY(table.Files()),
                                       positions);
}

}  // namespace lakeload
