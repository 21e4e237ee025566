#include "plan/feed_source.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <algorithm>

#include "delta/deletion_vector.h"
#include "delta/schema/column_mapping.h"
#include "delta/schema/schema_json.h"
#include "plan/table_source.h"
#include "types/keep_rows.h"

namespace lakeload {
namespace {

class FeedStream final : public BatchStream {
 public:
  FeedStream(const FeedFile& feed, const Schema& schema, std::span<const size_t> columns, bool with_preimages)
      : feed_(feed), schema_(schema), columns_(columns.begin(), columns.end()), with_preimages_(with_preimages) {}

  Status Open(const Snapshot& table) {
    Metadata metadata = table.metadata();
    metadata.schema_json = SchemaToJson(WithChangeType(table.schema()));
    source_ = TRY(TableSource::Open(TRY(table.WithMetadata(std::move(metadata))), std::vector{feed_.file},
                                    /*positions=*/true));
    std::vector<size_t> read = columns_;
    std::erase_if(read, [&](size_t column) { return column >= type_column_; });
    read.insert(read.end(), {type_column_, source_->schema().size() - 1});
    parts_ = TRY(source_->Read(std::move(read)));
    if (feed_.hidden_in) counts_ = TRY(ReadDeletionVector(table.env().storage, table.location(), *feed_.hidden_in));
    return {};
  }

  Result<BatchPtr> Next() override {
    while (true) {
      while (const BatchPtr stored = rows_ ? TRY(rows_->Next()) : nullptr) {
        BatchPtr batch = TRY(Complete(stored));
        if (batch->num_rows() > 0) return batch;
      }
      if (next_part_ == parts_.count) return nullptr;
      rows_ = TRY(parts_.open(next_part_++));
    }
  }

 private:
  // The stored columns end in the change type and the row's position.
  Result<BatchPtr> Complete(BatchPtr stored) const {
    const int last = stored->num_columns() - 1;
    const arrow::StringArray types(stored->column_data(last - 1));
    const arrow::Int64Array positions(stored->column_data(last));
    stored = TRY(KeepRows(std::move(stored), [&](int64_t row) {
      if (counts_) return counts_(positions.Value(row));
      return with_preimages_ || !feed_.change_type.empty() || types.GetView(row) != kPreimage;
    }));
    const Row constants = {std::string(feed_.change_type), feed_.version, feed_.committed_micros};
    Schema schema;
    arrow::ArrayVector arrays;
    for (int next = 0; const size_t column : columns_) {
      const DataType& type = schema.emplace_back(schema_[column]).type;
      if (column < type_column_) {
        arrays.push_back(stored->column(next++));
      } else if (column == type_column_ && feed_.change_type.empty()) {
        arrays.push_back(stored->column(last - 1));
      } else {
        arrays.push_back(TRY(RepeatValue(type, constants[column - type_column_], stored->num_rows())));
      }
    }
    return arrow::RecordBatch::Make(ToArrowSchema(schema), stored->num_rows(), std::move(arrays));
  }

  FeedFile feed_;
  Schema schema_;
  size_t type_column_ = FindField(schema_, kChangeTypeColumn).value_or(0);
  std::vector<size_t> columns_;
  bool with_preimages_;
  std::shared_ptr<TableSource> source_;
  IsRowDeleted counts_;
  SourceParts parts_;
  size_t next_part_ = 0;
  StreamPtr rows_;
};

}  // namespace

std::shared_ptr<RowSource> FeedSource(const Snapshot& table, std::vector<FeedFile> files, bool with_preimages) {
  constexpr int64_t kUsualRowBytes = 100;
  const Schema schema = WithFeedColumns(WithoutMapping(table.schema()));
  int64_t bytes = 0;
  for (const FeedFile& feed : files) bytes += feed.file.size;
  const size_t count = files.size();
  return SourceFrom(schema, bytes / kUsualRowBytes, count,
                    [=, files = std::move(files)](size_t part, std::span<const size_t> columns) -> Result<StreamPtr> {
                      auto stream = std::make_unique<FeedStream>(files[part], schema, columns, with_preimages);
                      TRY(stream->Open(table));
                      return stream;
                    });
}

}  // namespace lakeload
