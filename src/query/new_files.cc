#include "query/new_files.h"

#include <arrow/record_batch.h>
#include <atomic>

#include "base/threads.h"
#include "delta/change_feed.h"
#include "delta/properties.h"
#include "table/table_writer.h"

namespace lakeload {

Status NewFiles::Write(size_t count, const std::function<Status(size_t, const BatchConsumer&)>& job) {
  const int64_t written = TRY(WriteTo(target_, files_, count, job));
  rows_ += written;
  return {};
}

Status NewFiles::WriteChanges(size_t count, const std::function<Status(size_t, const BatchConsumer&)>& job) {
  TableTarget feed{.location = target_.location,
                   .schema = WithChangeType(target_.schema),
                   .partition_columns = target_.partition_columns,
                   .properties = target_.properties,
                   .folder = std::string(kChangeFolder)};
  // The rows are checked on their way into the table.
  std::erase_if(feed.properties, [](const auto& property) { return property.first.starts_with(kConstraintPrefix); });
  TRY(WriteTo(feed, change_files_, count, job));
  return {};
}

std::vector<ChangeFile> NewFiles::KeepChanges() {
  std::vector<ChangeFile> kept;
  for (const AddFile& file : change_files_) {
    owned_.KeepAsSideFile(file);
    kept.push_back({file.path, file.partition_values, file.size});
  }
  return kept;
}

Result<int64_t> NewFiles::WriteTo(const TableTarget& target, std::vector<AddFile>& into, size_t count,
                                  const std::function<Status(size_t, const BatchConsumer&)>& job) {
  std::vector<Result<std::vector<AddFile>>> written(count);
  std::atomic<int64_t> rows = 0;
  std::atomic<bool> has_failed = false;
  const auto run = [&](size_t index) -> Result<std::vector<AddFile>> {
    const std::unique_ptr<TableWriter> writer = TRY(TableWriter::Open(env_, target));
    TRY(job(index, [&](BatchPtr batch) -> Status {
      TRY(monitor_.CheckCancelled());
      rows += batch->num_rows();
      int64_t failed_row = 0;
      return writer->Write(std::move(batch), failed_row);
    }));
    return writer->Finish();
  };
  ParallelFor(count, [&](size_t index) {
    if (has_failed) return;
    written[index] = Catching("INTERNAL_ERROR", "Writing failed", [&] { return run(index); });
    if (!written[index]) has_failed = true;
  });
  Status status;
  for (const Result<std::vector<AddFile>>& files : written) {
    if (files) into.append_range(*files);
    if (files) owned_.Add(*files);
    if (!files && status) status = Failure(files.error());
  }
  return status.transform([&] { return rows.load(); });
}

Result<BatchConsumer> NewFiles::Filling(const BatchConsumer& consume) const {
  if (!target_.new_fill) return consume;
  const BatchFill fill = TRY(target_.new_fill());
  return [fill, consume](BatchPtr batch) -> Status {
    int64_t failed_row = 0;
    return consume(TRY(fill(std::move(batch), failed_row)));
  };
}

}  // namespace lakeload
