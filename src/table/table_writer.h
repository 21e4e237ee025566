#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "delta/actions.h"
#include "storage/storage.h"
#include "table/constraints.h"
#include "types/arrays.h"

namespace lakeload {

struct ChunkCopyOptions;
struct CopiedRowGroup;

/// Checks rows against a table's constraints and writes them as its data files, for the caller to commit. Memory is
/// bounded, however many partitions there are. One that is destroyed before Finish succeeds deletes its files.
class TableWriter {
 public:
  /// The target must outlive the writer.
  static Result<std::unique_ptr<TableWriter>> Open(Env env, const TableTarget& target);
  virtual ~TableWriter() = default;

  /// Takes the table's columns, in its order and types. If a row causes the error, `failed_row` is set to it.
  virtual Status Write(BatchPtr batch, int64_t& failed_row) = 0;
  virtual Result<std::vector<AddFile>> Finish() = 0;

  /// Whether the table takes a source's Parquet chunks as they are. If so, sets which.
  virtual bool TakesChunks(ChunkCopyOptions& /*copy_options*/) const { return false; }
  /// Like Write, for the next rows of a row group of such chunks.
  virtual Status WriteCopied(const BatchPtr& /*batch*/, const CopiedRowGroup& /*group*/) {
    return Fail("INTERNAL_ERROR", "This writer copies no chunks.");
  }
};

}  // namespace lakeload
