#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "formats/parquet/writer.h"
#include "formats/source/bad_record_handler.h"
#include "ledger/manifest.h"
#include "types/batch_stream.h"

namespace lakeload {

/// `path`, `line`, `column_name`, `reason`, `record` and the table's `version` that rejected it.
const Schema& RejectSchema();

/// Writes one file of rejects into a ledger's folder, if there are any. Without Finish it is deleted.
class RejectWriter {
 public:
  RejectWriter(Storage& storage, std::string table_location)
      : storage_(storage), location_(std::move(table_location)) {}

  Status Add(const Reject& reject);
  Status AddRow(Row row);
  Result<std::optional<RejectFile>> Finish();

 private:
  Status Flush();

  Storage& storage_;
  std::string location_;
  RejectFile file_;
  std::unique_ptr<ParquetWriter> writer_;
  std::vector<Row> pending_;
  size_t pending_bytes_ = 0;
};

/// Of a committed file, with every version filled in.
Result<StreamPtr> ReadRejects(const Snapshot& table, const RejectFile& file);

/// Merges small files, so that a manifest never lists many.
Result<std::vector<RejectFile>> CompactRejects(const Snapshot& table, std::vector<RejectFile> files);

}  // namespace lakeload
