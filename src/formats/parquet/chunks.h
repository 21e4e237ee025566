#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "formats/parquet/plain_values.h"
#include "formats/parquet/writer.h"

// Passing a source's column chunks on to a data file as they are.

namespace parquet {
class ColumnChunkMetaDataBuilder;
}

namespace lakeload {

class ParquetFile;

/// What a file's schema must say of a column to hold a chunk.
struct ChunkLayout {
  /// A parquet::Type.
  int physical_type = 0;
  int length = -1;
  bool is_required = false;

  bool operator==(const ChunkLayout&) const = default;
};

/// A chunk of a top-level primitive column, every value of which was checked.
struct CheckedChunk {
  ChunkLayout layout;
  std::shared_ptr<arrow::Buffer> bytes;
  int64_t rows = 0;
  int64_t uncompressed_bytes = 0;
  /// 0 if there is no dictionary.
  int64_t dictionary_bytes = 0;
  /// Each page's parquet::Encoding, the dictionary's first.
  std::vector<int> encodings;
  /// These are found from the values. Nothing that the source's footer says of them is used.
  int64_t nulls = 0;
  Bounds bounds;

  /// For a copy that starts at `offset`. Throws what libparquet throws.
  void Describe(int64_t offset, parquet::ColumnChunkMetaDataBuilder& metadata) const;
};

struct CopiedRowGroup {
  int64_t rows = 0;
  ParquetCodec codec = ParquetCodec::kNone;
  /// For each column of the table. Null for one that is not copied.
  std::vector<std::shared_ptr<const CheckedChunk>> chunks;
};

/// What a table takes.
struct ChunkCopyOptions {
  std::vector<ParquetCodec> codecs;
  bool delta_integers = false;
  /// For each column of the table, the name of the request's column that fills it unchanged and serves nothing else.
  std::vector<std::optional<std::string>> sources;
};

/// A reader that can leave columns encoded. Its batches then hold stand-ins for them, so no row may be dropped.
class ChunkSource {
 public:
  virtual ~ChunkSource() = default;

  /// Once, before the first file. The options must outlive the reader.
  virtual void Offer(const ChunkCopyOptions& copy_options) = 0;
  /// The row group of the last batch. Null if all of it is decoded.
  [[nodiscard]] virtual const CopiedRowGroup* copied() const = 0;
};

/// Writes row groups that are alike in their codec, and in which columns they copy and how those are stored.
class CopyingWriter : public ParquetWriter {
 public:
  static Result<std::unique_ptr<CopyingWriter>> Open(std::unique_ptr<OutputFile> file, const Schema& schema,
                                                     ParquetWriteOptions options, const CopiedRowGroup& first);

  [[nodiscard]] virtual bool Takes(const CopiedRowGroup& group) const = 0;
  /// Takes the next rows of a group, for the columns that are not copied, and tells whether they were its last.
  virtual Result<bool> WriteBeside(const arrow::RecordBatch& batch, const CopiedRowGroup& group) = 0;
};

std::optional<ParquetCodec> CodecOfChunk(const ParquetFile& file, int row_group, int column);

/// The column holds `type`, and is neither nested nor repeated. Nothing if the chunk is damaged or unusual, or has a
/// value that the type forbids: decoding it will tell which.
std::optional<CheckedChunk> CheckChunk(const ParquetFile& file, int row_group, int column, const DataType& type,
                                       bool delta_integers);

}  // namespace lakeload
