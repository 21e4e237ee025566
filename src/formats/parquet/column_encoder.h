#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "base/byte_buffer.h"
#include "formats/parquet/chunks.h"
#include "formats/parquet/page_compressor.h"
#include "formats/parquet/plain_values.h"
#include "formats/parquet/shredder.h"
#include "formats/parquet/writer.h"

namespace parquet {
class ColumnChunkMetaDataBuilder;
class ColumnDescriptor;
class PageWriter;
}  // namespace parquet

namespace lakeload {

/// What the columns of one file share.
struct PageSettings {
  FileCompression* compression = nullptr;
  bool delta_integers = false;
  size_t page_bytes = 0;
  size_t dictionary_bytes = 0;
};

/// Encodes one leaf column into compressed pages, and holds them until their row group ends. Throws what
/// libparquet throws.
class ColumnEncoder {
 public:
  ColumnEncoder(const parquet::ColumnDescriptor& column, ColumnStatistics statistics, const PageSettings& settings);

  void Add(const LeafRows& rows);
  /// Writes the column's part of a row group, and returns its size before compression.
  int64_t WriteChunk(parquet::PageWriter& writer, parquet::ColumnChunkMetaDataBuilder& metadata);

  /// In place of WriteChunk, for a chunk whose bytes the caller writes at `offset`.
  void DescribeCopy(const CheckedChunk& chunk, int64_t offset, parquet::ColumnChunkMetaDataBuilder& metadata);

  [[nodiscard]] size_t EncodedBytes() const {
    return compressed_.size() + values_->dictionary().size() + (staged_.size() / 2);
  }
  [[nodiscard]] size_t HeldBytes() const;
  [[nodiscard]] ColumnStatistics Statistics() const;

 private:
  enum class Encoding : uint8_t { kUndecided, kDictionary, kPlain, kDeltas };

  struct Page {
    Encoding encoding;
    size_t levels;
    size_t size;
    size_t compressed_size;
  };

  void Stage(const LeafRows& rows);
  void EndPage(bool is_last);
  void ChooseEncoding(bool is_last);
  void AppendLevels(const ByteBuffer& levels, int most, ByteBuffer& page) const;
  const ByteBuffer& EncodeValues();
  [[nodiscard]] PageValues KindOfValues() const;
  void SetChunkStatistics(parquet::ColumnChunkMetaDataBuilder& metadata);
  [[nodiscard]] std::string EncodeBound(const Value& bound) const;
  [[nodiscard]] Encoding EncodingWithoutDictionary() const;

  const parquet::ColumnDescriptor& column_;
  const PageSettings& settings_;
  std::unique_ptr<PlainValues> values_;
  ColumnStatistics file_statistics_;
  Bounds file_bounds_;
  PageCompressor compressor_{*settings_.compression};
  // For a dictionary, in the later row groups too.
  bool has_too_many_values_ = false;

  // The page being filled. `definitions_` stays empty while every level is the highest.
  ByteBuffer staged_;
  ByteBuffer definitions_;
  ByteBuffer repetitions_;
  size_t staged_values_ = 0;
  size_t staged_levels_ = 0;

  // The row group being filled.
  Encoding encoding_ = Encoding::kUndecided;
  ByteBuffer compressed_;
  std::vector<Page> pages_;
  Bounds chunk_bounds_;
  int64_t chunk_nulls_ = 0;
};

}  // namespace lakeload
