#include "formats/parquet/chunks.h"

#include <arrow/buffer.h>
#include <arrow/io/memory.h>
#include <parquet/column_page.h>
#include <parquet/column_reader.h>
#include <parquet/metadata.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/text.h"
#include "formats/parquet/file.h"
#include "types/text/number_text.h"

namespace lakeload {
namespace {

using parquet::Encoding;

constexpr int64_t kStepRows = 2048;

bool IsDictionary(int encoding) {
  return encoding == Encoding::PLAIN_DICTIONARY || encoding == Encoding::RLE_DICTIONARY;
}

[[noreturn]] void Decline() { throw parquet::ParquetException("the chunk cannot be copied"); }

// Notes the pages on their way to the column's reader, and declines those that some readers of Delta tables lack.
class WatchedPages final : public parquet::PageReader {
 public:
  WatchedPages(arrow::Compression::type codec, bool delta_integers, CheckedChunk& chunk)
      : stream_(std::make_shared<arrow::io::BufferReader>(chunk.bytes)),
        pages_(Open(stream_, chunk.rows, codec, StreamingProperties())),
        delta_integers_(delta_integers),
        chunk_(chunk) {}

  std::shared_ptr<parquet::Page> NextPage() override {
    if (std::exchange(nulls_after_page_, {}).value_or(chunk_.nulls) != chunk_.nulls) Decline();
    std::shared_ptr<parquet::Page> page = pages_->NextPage();
    const int64_t position = stream_->Tell().ValueOr(0);
    if (!page) {
      if (position != chunk_.bytes->size()) Decline();
    } else if (page->type() == parquet::PageType::DICTIONARY_PAGE) {
      if (!chunk_.encodings.empty()) Decline();
      chunk_.dictionary_bytes = position;
      chunk_.encodings.push_back(static_cast<const parquet::DictionaryPage&>(*page).encoding());
    } else {
      CheckDataPage(static_cast<const parquet::DataPage&>(*page));
    }
    return page;
  }

  void set_max_page_header_size(uint32_t size) override { pages_->set_max_page_header_size(size); }

 private:
  void CheckDataPage(const parquet::DataPage& page) {
    const Encoding::type encoding = page.encoding();
    const bool is_usual = encoding == Encoding::PLAIN || encoding == Encoding::RLE || IsDictionary(encoding) ||
                          (encoding == Encoding::DELTA_BINARY_PACKED && delta_integers_);
    if (!is_usual || page.num_values() <= 0) Decline();
    const bool has_levels = !chunk_.layout.is_required;
    if (page.type() == parquet::PageType::DATA_PAGE_V2) {
      // Other readers trust these counts.
      const auto& header = static_cast<const parquet::DataPageV2&>(page);
      if (header.num_rows() != page.num_values() || header.repetition_levels_byte_length() != 0 ||
          (header.definition_levels_byte_length() > 0) != has_levels)
        Decline();
      nulls_after_page_ = chunk_.nulls + header.num_nulls();
    } else if (has_levels &&
               static_cast<const parquet::DataPageV1&>(page).definition_level_encoding() != Encoding::RLE) {
      Decline();
    }
    chunk_.encodings.push_back(encoding);
  }

  std::shared_ptr<arrow::io::BufferReader> stream_;
  std::unique_ptr<parquet::PageReader> pages_;
  bool delta_integers_;
  CheckedChunk& chunk_;
  std::optional<int64_t> nulls_after_page_;
};

std::string_view ViewOf(const parquet::ByteArray& value) {
  return {reinterpret_cast<const char*>(value.ptr), value.len};
}

// Checks some values, of which there is at least one, and widens the chunk's bounds by them.
class Inspector {
 public:
  Inspector(const DataType& type, CheckedChunk& chunk) : type_(type), chunk_(chunk) {}

  template <typename Number>
  void Add(std::span<const Number> values) {
    Number least = values[0];
    Number greatest = values[0];
    if constexpr (std::is_floating_point_v<Number>) greatest = -(least = std::numeric_limits<Number>::infinity());
    bool has_nan = false;
    for (const Number value : values) {
      least = value < least ? value : least;
      greatest = value > greatest ? value : greatest;
      if constexpr (std::is_floating_point_v<Number>) has_nan |= std::isnan(value);
    }
    chunk_.bounds.has_nan |= has_nan;
    if constexpr (std::is_floating_point_v<Number>) chunk_.bounds.NoteZeros(values, least, greatest);
    if (least <= greatest) chunk_.bounds.Include(ToValue(least), ToValue(greatest));
  }

  void Add(std::span<const parquet::FixedLenByteArray> values) {
    decimals_.clear();
    for (const parquet::FixedLenByteArray& value : values) {
      unsigned __int128 bits = value.ptr[0] >= 0x80 ? -1 : 0;
      for (int i = 0; i < chunk_.layout.length; ++i) bits = (bits << 8) | value.ptr[i];
      decimals_.push_back(static_cast<Int128>(bits));
    }
    Add(std::span<const Int128>(decimals_));
  }

  void Add(std::span<const parquet::ByteArray> values) {
    std::string_view least = ViewOf(values[0]);
    std::string_view greatest = least;
    // With only a short length between them, the values are text if all of that is.
    bool is_one_run = true;
    const char* next = least.begin();
    for (const parquet::ByteArray& value : values) {
      const std::string_view text = ViewOf(value);
      is_one_run &= text.begin() == next && text.size() < 0x80;
      next = text.end() + sizeof(uint32_t);
      if (IsLess(text, least)) least = text;
      if (IsLess(greatest, text)) greatest = text;
    }
    chunk_.bounds.Include(least.substr(0, kStatisticsTextBytes), greatest.substr(0, kStatisticsTextBytes));
    if (type_.Is(TypeKind::kBinary)) return;
    const auto is_invalid = [](std::string_view text) { return !IsAscii(text) && FindInvalidUtf8(text); };
    if (is_one_run ? FindInvalidUtf8({ViewOf(values[0]).begin(), ViewOf(values.back()).end()}).has_value()
                   : std::ranges::any_of(values, is_invalid, ViewOf))
      Decline();
  }

 private:
  static bool IsLess(std::string_view left, std::string_view right) {
    uint64_t left_head = 0;
    uint64_t right_head = 0;
    if (std::min(left.size(), right.size()) >= sizeof left_head) {
      std::memcpy(&left_head, left.begin(), sizeof left_head);
      std::memcpy(&right_head, right.begin(), sizeof right_head);
    }
    return left_head != right_head ? std::byteswap(left_head) < std::byteswap(right_head) : left < right;
  }

  template <typename Number>
  [[nodiscard]] Value ToValue(Number number) const {
    if constexpr (std::is_same_v<Number, bool>) {
      return number;
    } else if constexpr (std::is_floating_point_v<Number>) {
      return double{number};
    } else {
      const Parsed<Value> value = ExactNumber(number, type_.IsDatetime() ? TypeKind::kLong : type_);
      if (!value) Decline();
      return *value;
    }
  }

  const DataType& type_;
  CheckedChunk& chunk_;
  std::vector<Int128> decimals_;
};

template <typename Physical>
void ReadThrough(parquet::ColumnReader& untyped, const DataType& type, CheckedChunk& chunk) {
  using T = Physical::c_type;
  auto& reader = static_cast<parquet::TypedColumnReader<Physical>&>(untyped);
  Inspector inspector(type, chunk);
  std::array<int16_t, kStepRows> levels{};
  std::array<int32_t, kStepRows> indices{};
  std::array<T, kStepRows> values{};
  const T* dictionary = nullptr;
  std::string is_used;
  int64_t rows = 0;
  while (reader.HasNext()) {
    int64_t count = 0;
    int64_t step = 0;
    if (IsDictionary(chunk.encodings.back())) {
      int32_t size = 0;
      step =
          reader.ReadBatchWithDictionary(kStepRows, levels.data(), nullptr, indices.data(), &count, &dictionary, &size);
      is_used.resize(size);
      char* flags = is_used.data();
      for (const int32_t index : std::span(indices).first(count)) {
        if (static_cast<uint32_t>(index) >= static_cast<uint32_t>(size)) Decline();
        flags[index] = 1;
      }
    } else {
      step = reader.ReadBatch(kStepRows, levels.data(), nullptr, values.data(), &count);
      if (count > 0) inspector.Add(std::span<const T>(values.data(), count));
    }
    int16_t defined = 0;
    for (const int16_t level : std::span(levels).first(step)) defined = static_cast<int16_t>(defined + level);
    if (step == 0 || count != (chunk.layout.is_required ? step : defined)) Decline();
    rows += step;
    chunk.nulls += step - count;
  }
  if (rows != chunk.rows) Decline();
  // Readers check a whole dictionary, but the bounds are to be those of the rows.
  if (is_used.contains('\0')) {
    CheckedChunk unused{chunk.layout};
    Inspector(type, unused).Add(std::span(dictionary, is_used.size()));
  }
  size_t count = 0;
  for (size_t i = 0; i < is_used.size(); ++i) {
    if (is_used[i] != 0) values.at(count++) = dictionary[i];
    if (count == values.size() || (count > 0 && i + 1 == is_used.size()))
      inspector.Add(std::span<const T>(values.data(), std::exchange(count, 0)));
  }
}

// Whether the stored numbers need no conversion.
bool IsStoredAsItIs(const parquet::ColumnDescriptor& column, const DataType& type) {
  const parquet::LogicalType& logical = *column.logical_type();
  if (logical.is_int() && !static_cast<const parquet::IntLogicalType&>(logical).is_signed()) return false;
  if (column.physical_type() == parquet::Type::FIXED_LEN_BYTE_ARRAY)
    return type.Is(TypeKind::kDecimal) && column.type_length() <= int{sizeof(Int128)};
  if (type.Is(TypeKind::kDecimal)) return column.physical_type() != parquet::Type::BYTE_ARRAY;
  return !type.IsTimestamp() ||
         (logical.is_timestamp() && static_cast<const parquet::TimestampLogicalType&>(logical).time_unit() ==
                                        parquet::LogicalType::TimeUnit::MICROS);
}

CheckedChunk ReadChunk(const ParquetFile& file, int row_group, int column, const DataType& type, bool delta_integers) {
  const parquet::ColumnDescriptor& descriptor = *file.footer().schema()->Column(column);
  const auto group = file.footer().RowGroup(row_group);
  const auto metadata = group->ColumnChunk(column);
  const parquet::Type::type physical = descriptor.physical_type();
  if (!IsStoredAsItIs(descriptor, type) || metadata->num_values() != group->num_rows() ||
      !metadata->file_path().empty() || metadata->total_compressed_size() <= 0 || StartOfChunk(*metadata) < 0)
    Decline();
  CheckedChunk chunk{
      .layout = {physical, physical == parquet::Type::FIXED_LEN_BYTE_ARRAY ? descriptor.type_length() : -1,
                 descriptor.max_definition_level() == 0},
      .rows = group->num_rows()};
  PARQUET_ASSIGN_OR_THROW(chunk.bytes, file.input().ReadAt(StartOfChunk(*metadata), metadata->total_compressed_size()));
  chunk.uncompressed_bytes = std::max(metadata->total_uncompressed_size(), chunk.bytes->size());
  const auto reader = parquet::ColumnReader::Make(
      &descriptor, std::make_unique<WatchedPages>(metadata->compression(), delta_integers, chunk));
  switch (physical) {
    case parquet::Type::BOOLEAN: ReadThrough<parquet::BooleanType>(*reader, type, chunk); break;
    case parquet::Type::INT32: ReadThrough<parquet::Int32Type>(*reader, type, chunk); break;
    case parquet::Type::INT64: ReadThrough<parquet::Int64Type>(*reader, type, chunk); break;
    case parquet::Type::FLOAT: ReadThrough<parquet::FloatType>(*reader, type, chunk); break;
    case parquet::Type::DOUBLE: ReadThrough<parquet::DoubleType>(*reader, type, chunk); break;
    case parquet::Type::BYTE_ARRAY: ReadThrough<parquet::ByteArrayType>(*reader, type, chunk); break;
    case parquet::Type::FIXED_LEN_BYTE_ARRAY: ReadThrough<parquet::FLBAType>(*reader, type, chunk); break;
    default: Decline();
  }
  return chunk;
}

}  // namespace

void CheckedChunk::Describe(int64_t offset, parquet::ColumnChunkMetaDataBuilder& metadata) const {
  const bool has_dictionary = dictionary_bytes > 0;
  std::map<Encoding::type, int32_t> dictionary_pages;
  std::map<Encoding::type, int32_t> data_pages;
  for (size_t i = 0; i < encodings.size(); ++i)
    ++(i == 0 && has_dictionary ? dictionary_pages : data_pages)[static_cast<Encoding::type>(encodings[i])];
  metadata.Finish(rows, has_dictionary ? offset : 0, -1, offset + dictionary_bytes, bytes->size(), uncompressed_bytes,
                  has_dictionary, has_dictionary && data_pages.contains(Encoding::PLAIN), dictionary_pages, data_pages);
}

std::optional<ParquetCodec> CodecOfChunk(const ParquetFile& file, int row_group, int column) {
  switch (file.footer().RowGroup(row_group)->ColumnChunk(column)->compression()) {
    case arrow::Compression::UNCOMPRESSED: return ParquetCodec::kNone;
    case arrow::Compression::SNAPPY: return ParquetCodec::kSnappy;
    case arrow::Compression::GZIP: return ParquetCodec::kGzip;
    case arrow::Compression::ZSTD: return ParquetCodec::kZstd;
    default: return std::nullopt;
  }
}

std::optional<CheckedChunk> CheckChunk(const ParquetFile& file, int row_group, int column, const DataType& type,
                                       bool delta_integers) {
  return Catching("", "",
                  [&] -> Result<std::optional<CheckedChunk>> {
                    return ReadChunk(file, row_group, column, type, delta_integers);
                  })
      .value_or(std::nullopt);
}

}  // namespace lakeload
