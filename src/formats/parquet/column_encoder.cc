#include "formats/parquet/column_encoder.h"

#include <parquet/column_page.h>
#include <parquet/column_writer.h>
#include <parquet/exception.h>
#include <parquet/metadata.h>
#include <parquet/schema.h>

#include <algorithm>
#include <bit>

#include "formats/parquet/encodings.h"

namespace lakeload {
namespace {

constexpr size_t kPageLevels = 20'000;
constexpr size_t kSampleValues = 8192;
constexpr size_t kDictionaryValues = 1 << 17;

void AppendLevelsTo(ByteBuffer& staged, std::span<const uint16_t> levels) {
  std::ranges::copy(levels, staged.Extend<uint16_t>(levels.size()));
}

std::shared_ptr<arrow::Buffer> Borrow(const char* bytes, size_t size) {
  return std::make_shared<arrow::Buffer>(std::string_view(bytes, size));
}

// Shared by a thread's columns, so that they stay in its cache.
ByteBuffer& Scratch(size_t which) {
  thread_local std::array<ByteBuffer, 3> buffers;
  buffers.at(which).Resize(0);
  return buffers.at(which);
}

std::span<uint32_t> ScratchIndices(size_t count) { return {Scratch(1).Extend<uint32_t>(count), count}; }

}  // namespace

ColumnEncoder::ColumnEncoder(const parquet::ColumnDescriptor& column, ColumnStatistics statistics,
                             const PageSettings& settings)
    : column_(column),
      settings_(settings),
      values_(PlainValues::For(statistics.type)),
      file_statistics_(std::move(statistics)) {}

// Very long arrays are taken in parts, so that no copy of all their values is held. A part ends with a row if one ends
// soon. Otherwise it divides the row, which pages of version 1 may.
void ColumnEncoder::Add(const LeafRows& rows) {
  constexpr size_t kPartLevels = 1 << 19;
  const size_t levels = rows.repetitions.size();
  if (levels <= kPartLevels) return Stage(rows);
  const int32_t* indices = rows.values.indices;
  for (size_t begin = 0, end = 0; begin < levels; begin = end) {
    const size_t limit = std::min(levels, begin + (2 * kPartLevels));
    end = std::min(levels, begin + kPartLevels);
    while (end < limit && rows.repetitions[end] != 0) ++end;
    const std::span<const uint16_t> definitions = rows.definitions.subspan(begin, end - begin);
    const auto count = static_cast<size_t>(std::ranges::count(definitions, column_.max_definition_level()));
    Stage(
        {rows.array, {.indices = indices, .count = count}, definitions, rows.repetitions.subspan(begin, end - begin)});
    indices += count;
  }
}

void ColumnEncoder::Stage(const LeafRows& rows) {
  values_->Stage(rows.array, rows.values, staged_);
  const size_t levels = rows.definitions.empty() ? rows.values.count : rows.definitions.size();
  if (levels > rows.values.count || definitions_.size() > 0) {
    const size_t implied = staged_levels_ + levels - rows.definitions.size() - (definitions_.size() / sizeof(uint16_t));
    std::fill_n(definitions_.Extend<uint16_t>(implied), implied, column_.max_definition_level());
    AppendLevelsTo(definitions_, rows.definitions);
  }
  if (!rows.repetitions.empty()) AppendLevelsTo(repetitions_, rows.repetitions);
  staged_values_ += rows.values.count;
  staged_levels_ += levels;
  if (std::max(staged_.size(), definitions_.size()) >= settings_.page_bytes || staged_levels_ >= kPageLevels)
    EndPage(false);
}

ColumnEncoder::Encoding ColumnEncoder::EncodingWithoutDictionary() const {
  const bool integers =
      column_.physical_type() == parquet::Type::INT32 || column_.physical_type() == parquet::Type::INT64;
  return settings_.delta_integers && integers ? Encoding::kDeltas : Encoding::kPlain;
}

void ColumnEncoder::ChooseEncoding(bool is_last) {
  encoding_ = EncodingWithoutDictionary();
  if (has_too_many_values_ || encoding_ == Encoding::kDeltas || column_.physical_type() == parquet::Type::BOOLEAN)
    return;
  const size_t sample = std::min(staged_values_, kSampleValues);
  const std::span<uint32_t> indices = ScratchIndices(sample);
  // If a third of all are to be repeats, about one in twenty are among the first eighth. Most columns are spared the
  // rest.
  if (const size_t eighth = sample / 8; is_last && eighth >= 128) {
    values_->Index(staged_, indices.first(eighth));
    if ((eighth - values_->dictionary_count()) * 40 < eighth) return values_->ClearDictionary();
  }
  values_->Index(staged_, indices);
  const size_t distinct = values_->dictionary_count();
  const size_t repeats = sample - distinct;
  has_too_many_values_ = repeats == 0 && sample == kSampleValues;
  // Of n draws from d equally likely values, about n * n / 4d in the second half repeat one of the first, while n is
  // well below d. Values that drift, as times do, repeat only their neighbours.
  uint32_t early = 0;
  for (const uint32_t index : indices.first(sample / 2)) early = std::max(early, index);
  const auto recurring = static_cast<size_t>(
      std::ranges::count_if(indices.subspan(sample / 2), [&](uint32_t index) { return index <= early; }));
  const size_t expected = repeats > distinct ? distinct : sample * sample / ((4 * recurring) + 1);
  const size_t expected_bytes = expected * values_->dictionary().size() / distinct;
  const bool pays =
      is_last ? repeats * 3 > sample
              : repeats > 1 && expected < kDictionaryValues / 2 && expected_bytes < settings_.dictionary_bytes;
  if (pays) {
    encoding_ = Encoding::kDictionary;
  } else {
    values_->ClearDictionary();
  }
}

void ColumnEncoder::AppendLevels(const ByteBuffer& levels, int most, ByteBuffer& page) const {
  if (most == 0) return;
  const size_t header = page.size();
  page.Extend(sizeof(uint32_t));
  const int bit_width = std::bit_width(static_cast<unsigned>(most));
  if (levels.size() == 0) {
    AppendRun(static_cast<uint32_t>(most), staged_levels_, bit_width, page);
  } else {
    AppendHybrid(levels.As<uint16_t>(), bit_width, page);
  }
  const auto size = static_cast<uint32_t>(page.size() - header - sizeof(uint32_t));
  std::memcpy(page.data() + header, &size, sizeof size);
}

const ByteBuffer& ColumnEncoder::EncodeValues() {
  ByteBuffer& encoded = Scratch(2);
  if (encoding_ == Encoding::kDictionary) {
    const std::span<uint32_t> indices = ScratchIndices(staged_values_);
    values_->Index(staged_, indices);
    const int bit_width = std::max(1, std::bit_width(values_->dictionary_count() - 1));
    *encoded.Extend(1) = static_cast<char>(bit_width);
    AppendHybrid<uint32_t>(indices, bit_width, encoded);
    return encoded;
  }
  values_->Widen(staged_, chunk_bounds_);
  if (column_.physical_type() == parquet::Type::BOOLEAN) {
    AppendBits(staged_.As<uint8_t>(), encoded);
  } else if (encoding_ != Encoding::kDeltas) {
    return staged_;
  } else if (column_.physical_type() == parquet::Type::INT32) {
    AppendDeltas(staged_.As<int32_t>(), encoded);
  } else {
    AppendDeltas(staged_.As<int64_t>(), encoded);
  }
  return encoded;
}

PageValues ColumnEncoder::KindOfValues() const {
  const parquet::Type::type type = column_.physical_type();
  if (encoding_ != Encoding::kPlain) return PageValues::kAny;
  if (type == parquet::Type::BYTE_ARRAY) return PageValues::kPlainTexts;
  return type == parquet::Type::INT64 || type == parquet::Type::DOUBLE ? PageValues::kPlainWords : PageValues::kAny;
}

void ColumnEncoder::EndPage(bool is_last) {
  if (staged_levels_ == 0) return;
  // Some readers expect a dictionary to be used from the first page on, so a page of NULLs settles on none.
  if (encoding_ == Encoding::kUndecided && staged_values_ == 0) encoding_ = Encoding::kPlain;
  if (encoding_ == Encoding::kUndecided) ChooseEncoding(is_last);
  ByteBuffer& page = Scratch(0);
  AppendLevels(repetitions_, column_.max_repetition_level(), page);
  AppendLevels(definitions_, column_.max_definition_level(), page);
  const ByteBuffer& values = EncodeValues();
  const size_t size = page.size() + values.size();
  if (size > INT32_MAX) throw parquet::ParquetException("the values of ", column_.name(), " overflow a page");

  const size_t start = compressed_.size();
  // A trial on a chunk's only page would be for nothing.
  compressor_.Append(page, values,
                     is_last && pages_.empty() ? std::span<const SnappyGuess>() : GuessesFor(KindOfValues()),
                     compressed_);
  pages_.push_back({encoding_, staged_levels_, size, compressed_.size() - start});
  chunk_nulls_ += static_cast<int64_t>(staged_levels_ - staged_values_);
  for (ByteBuffer* buffer : {&staged_, &definitions_, &repetitions_}) buffer->Resize(0);
  staged_values_ = staged_levels_ = 0;

  if (encoding_ == Encoding::kDictionary &&
      (values_->dictionary_count() > kDictionaryValues || values_->dictionary().size() > settings_.dictionary_bytes)) {
    has_too_many_values_ = true;
    encoding_ = Encoding::kPlain;
  }
}

// A copied decimal may have any width.
std::string ColumnEncoder::EncodeBound(const Value& bound) const {
  if (!file_statistics_.type.Is(TypeKind::kDecimal)) return values_->EncodeBound(bound);
  const bool is_fixed = column_.physical_type() == parquet::Type::FIXED_LEN_BYTE_ARRAY;
  const Int128 unscaled = bound.decimal();
  std::string bytes(reinterpret_cast<const char*>(&unscaled),
                    is_fixed ? column_.type_length() : parquet::GetTypeByteSize(column_.physical_type()));
  if (is_fixed) std::ranges::reverse(bytes);
  return bytes;
}

void ColumnEncoder::DescribeCopy(const CheckedChunk& chunk, int64_t offset,
                                 parquet::ColumnChunkMetaDataBuilder& metadata) {
  chunk_bounds_ = chunk.bounds;
  chunk_nulls_ = chunk.nulls;
  SetChunkStatistics(metadata);
  chunk.Describe(offset, metadata);
}

void ColumnEncoder::SetChunkStatistics(parquet::ColumnChunkMetaDataBuilder& metadata) {
  values_->Widen(values_->dictionary(), chunk_bounds_);
  Bounds bounds = std::exchange(chunk_bounds_, {});
  if (!bounds.min.is_null()) file_bounds_.Include(bounds.min, bounds.max);
  file_bounds_.has_nan |= bounds.has_nan;
  file_bounds_.has_negative_zero |= bounds.has_negative_zero;
  file_bounds_.has_positive_zero |= bounds.has_positive_zero;
  file_statistics_.null_count += chunk_nulls_;

  parquet::EncodedStatistics statistics;
  statistics.set_null_count(std::exchange(chunk_nulls_, 0));
  // Readers disagree on where NaN sorts, so a chunk that has one gets no bounds.
  if (!bounds.min.is_null() && !bounds.has_nan) {
    if (file_statistics_.type.IsFloating()) {
      if (bounds.min.real() == 0) bounds.min = -0.0;
      if (bounds.max.real() == 0) bounds.max = 0.0;
    }
    std::string min = EncodeBound(bounds.min);
    std::string max = EncodeBound(bounds.max);
    if (std::max(min.size(), max.size()) < kStatisticsTextBytes)
      statistics.set_min(std::move(min)).set_max(std::move(max));
  }
  statistics.set_is_signed(column_.sort_order() == parquet::SortOrder::SIGNED);
  metadata.SetStatistics(statistics);
}

int64_t ColumnEncoder::WriteChunk(parquet::PageWriter& writer, parquet::ColumnChunkMetaDataBuilder& metadata) {
  EndPage(true);
  int64_t total = 0;
  const bool has_dictionary = pages_.front().encoding == Encoding::kDictionary;
  if (has_dictionary) {
    const ByteBuffer& dictionary = values_->dictionary();
    total += writer.WriteDictionaryPage({Borrow(dictionary.data(), dictionary.size()),
                                         static_cast<int32_t>(values_->dictionary_count()), parquet::Encoding::PLAIN});
  }
  const char* next = compressed_.data();
  for (const Page& page : pages_) {
    parquet::Encoding::type encoding = parquet::Encoding::PLAIN;
    if (page.encoding == Encoding::kDictionary) encoding = parquet::Encoding::RLE_DICTIONARY;
    if (page.encoding == Encoding::kDeltas) encoding = parquet::Encoding::DELTA_BINARY_PACKED;
    total += writer.WriteDataPage(
        parquet::DataPageV1(Borrow(next, page.compressed_size), static_cast<int32_t>(page.levels), encoding,
                            parquet::Encoding::RLE, parquet::Encoding::RLE, static_cast<int64_t>(page.size)));
    next += page.compressed_size;
  }
  SetChunkStatistics(metadata);
  writer.Close(has_dictionary, has_dictionary && pages_.back().encoding != Encoding::kDictionary);
  pages_.clear();
  compressed_.Resize(0);
  values_->ClearDictionary();
  encoding_ = Encoding::kUndecided;
  return total;
}

size_t ColumnEncoder::HeldBytes() const {
  constexpr size_t kBytesPerDictionarySlot = 64;
  constexpr size_t kOverhead = 1 << 10;
  return kOverhead + staged_.capacity() + definitions_.capacity() + repetitions_.capacity() + compressed_.capacity() +
         values_->dictionary().capacity() + (values_->dictionary_count() * kBytesPerDictionarySlot);
}

ColumnStatistics ColumnEncoder::Statistics() const {
  ColumnStatistics statistics = file_statistics_;
  statistics.min = file_bounds_.min;
  statistics.max = file_bounds_.max;
  // Some readers sort -0.0 before 0.0, and Spark answers min and max from these bounds.
  if (statistics.type.IsFloating() && !statistics.min.is_null()) {
    if (statistics.min.real() == 0) statistics.min = file_bounds_.has_negative_zero ? -0.0 : 0.0;
    if (statistics.max.real() == 0) statistics.max = file_bounds_.has_positive_zero ? 0.0 : -0.0;
  }
  statistics.has_nan = file_bounds_.has_nan;
  return statistics;
}

}  // namespace lakeload
