#include "types/batch_stream.h"

#include <arrow/record_batch.h>

namespace lakeload {
namespace {

struct FunctionStream final : BatchStream {
  Result<BatchPtr> Next() override { return next(); }
  std::move_only_function<Result<BatchPtr>()> next;
};

}  // namespace

StreamPtr StreamFrom(std::move_only_function<Result<BatchPtr>()> next) {
  auto stream = std::make_unique<FunctionStream>();
  stream->next = std::move(next);
  return stream;
}

StreamPtr StreamOf(std::vector<BatchPtr> batches) {
  return StreamFrom(
      [batches = std::move(batches), i = size_t{0}] mutable { return i < batches.size() ? batches[i++] : nullptr; });
}

StreamPtr SelectColumns(StreamPtr stream, std::span<const size_t> columns) {
  return StreamFrom(
      [stream = std::move(stream), picks = std::vector<int>(columns.begin(), columns.end())] -> Result<BatchPtr> {
        const BatchPtr batch = TRY(stream->Next());
        return batch ? FromArrow(batch->SelectColumns(picks)) : batch;
      });
}

Result<std::vector<Row>> ReadRows(BatchStream& stream) {
  std::vector<Row> rows;
  while (const BatchPtr batch = TRY(stream.Next())) {
    for (int64_t i = 0; i < batch->num_rows(); ++i) {
      Row& row = rows.emplace_back();
      for (const ArrayPtr& column : batch->columns()) row.push_back(ValueAt(*column, i));
    }
  }
  return rows;
}

}  // namespace lakeload
