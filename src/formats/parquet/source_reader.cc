#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/column_reader.h>
#include <parquet/file_reader.h>
#include <parquet/metadata.h>
#include <parquet/parquet_version.h>

#include <algorithm>
#include <map>

#include "formats/parquet/chunks.h"
#include "formats/parquet/file.h"
#include "formats/parquet/variant.h"
#include "formats/readers.h"
#include "formats/typed/calendar.h"
#include "formats/typed/typed_reader.h"
#include "types/calendar.h"

namespace lakeload {
namespace {

// Smaller row groups are better joined, and so are the files that hold them.
constexpr int64_t kLeastCopiedBytes = 512 << 10;
constexpr int64_t kBatchBytes = 4 << 20;

Failure Miscounted() { return Fail(kDamagedFile, "the values in a row group do not add up to its rows"); }
Failure Encrypted() { return Fail("ENCRYPTED_FILE", "it is encrypted. Decrypt it with the program that wrote it"); }

// Arrow gives an INT96 without its nanoseconds, or else wraps it outside the years 1677 to 2262. So the same rows are
// read once more, raw. Only this private reader lays out nested values as Arrow does.
static_assert(PARQUET_VERSION_MAJOR == 23, "Check the use of RecordReader before you allow another version.");
Status ReplaceInt96(arrow::ArrayData& leaf, parquet::internal::RecordReader* raw, int64_t rows) {
  constexpr int64_t kJulianDayOfEpoch = 2'440'588;
  leaf.type = FineTimeLayout(true);
  if (raw == nullptr) return {};
  raw->Reset();
  raw->Reserve(rows);
  raw->ReadRecords(rows);
  if (raw->values_written() != leaf.length) return Miscounted();
  leaf.buffers[1] = NewBuffer((leaf.offset + leaf.length) * sizeof(FineTime));
  auto* times = leaf.GetMutableValues<FineTime>(1);
  for (int64_t i = 0; i < leaf.length; ++i) {
    int64_t nanos = 0;
    int32_t day = 0;
    const uint8_t* stored = raw->values() + (i * sizeof(parquet::Int96));
    std::memcpy(&nanos, stored, sizeof nanos);
    std::memcpy(&day, stored + sizeof nanos, sizeof day);
    // Spark's own sum wraps for the latest years, and this one wraps back.
    const uint64_t midnight = static_cast<uint64_t>(day - kJulianDayOfEpoch) * kMicrosPerDay;
    times[i] = {static_cast<int64_t>(midnight + FloorDiv(nanos, 1000)), FloorMod(nanos, 1000)};
  }
  return {};
}

class ParquetSourceReader final : public TypedReader, public ChunkSource {
 public:
  using TypedReader::TypedReader;

  void Offer(const ChunkCopyOptions& copy_options) override {
    copy_options_ = &copy_options;
    std::map<std::string_view, size_t> slots;
    for (size_t i = 0; i < request().columns.size(); ++i) slots.emplace(request().columns[i].name, i);
    for (const std::optional<std::string>& name : copy_options.sources)
      sources_.push_back(name ? std::optional(slots.at(*name)) : std::nullopt);
  }
  [[nodiscard]] const CopiedRowGroup* copied() const override { return copied_ ? &*copied_ : nullptr; }

 private:
  [[nodiscard]] const parquet::FileMetaData& footer() const { return parquet_->footer(); }
  [[nodiscard]] const parquet::ColumnDescriptor& Leaf(int leaf) const { return *footer().schema()->Column(leaf); }
  [[nodiscard]] bool IsInt96(int leaf) const { return Leaf(leaf).physical_type() == parquet::Type::INT96; }

  [[nodiscard]] bool IsEncrypted(const parquet::RowGroupMetaData& group, int leaf) const {
    // The metadata of a column that has a key of its own cannot even be opened.
    const auto has_key = [&] -> Result<bool> { return group.ColumnChunk(leaf)->crypto_metadata() != nullptr; };
    return footer().is_encryption_algorithm_set() && Catching("", "", has_key).value_or(true);
  }

  Result<DataPtr> Open(InputFile& file) override {
    batches_.reset();
    int96_readers_.clear();
    std::array<char, 4> magic{};
    TRY(file.ReadAt(0, magic));
    if (std::string_view(magic) == "PARE") return Encrypted();
    // The caller owns the file.
    parquet_.emplace(std::shared_ptr<InputFile>(std::shared_ptr<InputFile>(), &file));
    reader_ = TRY(parquet_->NewReader());
    const auto metadata = [pairs = footer().key_value_metadata()](const std::string& key) {
      return pairs && pairs->Contains(key) ? std::optional(*pairs->Get(key)) : std::nullopt;
    };
    calendar_ = StoredCalendar::Of(metadata, request().options);
    int96_calendar_ = StoredCalendar::Of(metadata, request().options, true);

    std::vector<std::string> names;
    arrow::ArrayDataVector columns;
    leaves_.clear();
    for (const parquet::arrow::SchemaField& field : reader_->manifest().schema_fields) {
      SelectAllLeaves(field, leaves_.emplace_back());
      names.push_back(field.field->name());
      const DataPtr empty = TRY(FromArrow(arrow::MakeEmptyArray(field.field->type())))->data();
      columns.push_back(TRY(Interpret(empty, leaves_.back(), 0)));
    }
    return columns_ = arrow::ArrayData::Make(StructLayout(names), 0, {nullptr}, std::move(columns), 0);
  }

  // Spark 4.0 marks a VARIANT only in its own copy of the schema, under `type`, `elementType` or `valueType`.
  [[nodiscard]] bool IsVariant(const arrow::ArrayData& data, int leaf) const {
    if (!HasVariantFields(*data.type) || !data.child_data[0]->child_data.empty()) return false;
    const parquet::schema::Node& group = *Leaf(leaf).schema_node()->parent();
    const auto pairs = footer().key_value_metadata();
    const bool is_marked =
        pairs && (pairs->Contains(kVariantMark) ||
                  pairs->Get("org.apache.spark.sql.parquet.row.metadata").ValueOr("").contains(R"(ype":"variant")"));
    return group.logical_type()->is_variant() ||
           (is_marked && Leaf(leaf).schema_node()->is_required() && Leaf(leaf).logical_type()->is_none());
  }

  // Makes one leaf of each VARIANT's group. Takes the numbers of the array's leaves from `rest`, and gives those that
  // stay.
  Status FindVariants(DataPtr& data, std::span<const int>& rest, std::vector<int>& kept) const {
    if (!rest.empty() && (data->child_data.empty() || IsVariant(*data, rest[0]))) {
      kept.push_back(rest[0]);
      rest = rest.subspan(LeavesOf(*data).size());
      if (!data->child_data.empty()) data = TRY(JoinVariants(data));
      return {};
    }
    for (DataPtr& child : data->child_data) TRY(FindVariants(child, rest, kept));
    return {};
  }

  // Adds what Arrow's types leave out.
  Result<DataPtr> Interpret(DataPtr stored, std::span<const int> all_numbers, int64_t rows) {
    std::vector<int> numbers;
    TRY(FindVariants(stored, all_numbers, numbers));
    const std::vector<arrow::ArrayData*> leaves = LeavesOf(*stored);
    for (size_t i = 0; i < leaves.size(); ++i) {
      const parquet::LogicalType& logical = *Leaf(numbers.at(i)).logical_type();
      if (logical.is_interval()) leaves[i]->type = ParquetIntervalLayout();
      if (logical.is_enum() && leaves[i]->type->id() == arrow::Type::BINARY) leaves[i]->type = arrow::utf8();
      if (IsInt96(numbers[i])) TRY(ReplaceInt96(*leaves[i], int96_readers_[numbers[i]].get(), rows));
    }
    DataPtr simple = TRY(Simplify(stored));
    auto number = numbers.begin();
    for (arrow::ArrayData* leaf : LeavesOf(*simple))
      TRY((IsInt96(*number++) ? int96_calendar_ : calendar_).Rebase(*leaf));
    return simple;
  }

  Status Enter(const ByteRange& range) override {
    std::vector<int64_t> middles;
    std::vector<int64_t> rows_before = {0};
    for (int i = 0; i < footer().num_row_groups(); ++i) {
      const auto group = footer().RowGroup(i);
      const int64_t size = file().info().size;
      const bool has_start = group->num_columns() > 0 && !IsEncrypted(*group, 0);
      const int64_t start = has_start ? StartOfChunk(*group->ColumnChunk(0)) : 0;
      middles.push_back(std::clamp<int64_t>(start, 0, size) +
                        (std::clamp<int64_t>(group->total_compressed_size(), 0, size) / 2));
      if (group->num_rows() < 0 || group->num_rows() > INT32_MAX || group->num_columns() != footer().num_columns())
        return Fail(kDamagedFile, "a row group does not match the file's footer");
      rows_before.push_back(rows_before.back() + group->num_rows());
    }
    // Some writers leave the total at 0.
    if (footer().num_rows() > rows_before.back()) return Fail(kDamagedFile, "its row groups lack some of its rows");
    std::tie(next_group_, end_group_) = ChooseParts(std::move(middles), range);
    rows_before_ = rows_before[next_group_];
    rows_left_ = 0;
    return {};
  }

  [[nodiscard]] bool IsCopyable(size_t column, const DataType& type) const {
    const std::optional<DataType> stored = LeafTypeOf(*columns_->child_data[column]);
    if (!stored || leaves_[column].size() != 1 || (type.IsDatetime() && calendar_.mode != RebaseMode::kCorrected))
      return false;
    const bool is_utc = stored->Is(TypeKind::kTimestampNtz) && request().options.text.zone.IsUtc();
    return *stored == type || (is_utc && type.Is(TypeKind::kTimestamp));
  }

  // Gives for each of the file's columns whether it stays encoded.
  std::vector<bool> CopyChunks(int group) {
    std::vector<bool> is_copied(leaves_.size());
    copied_.reset();
    if (copy_options_ == nullptr || file().info().size / footer().num_row_groups() < kLeastCopiedBytes)
      return is_copied;
    for (size_t slot = 0; slot < sources_.size(); ++slot) {
      const std::optional<size_t> source = sources_[slot];
      const std::optional<size_t> column = source ? matches()[*source] : std::nullopt;
      if (!source || !column || !IsCopyable(*column, request().columns[*source].type)) continue;
      const int leaf = leaves_[*column][0];
      const std::optional<ParquetCodec> codec = CodecOfChunk(*parquet_, group, leaf);
      if (!codec || !std::ranges::contains(copy_options_->codecs, *codec) || (copied_ && copied_->codec != *codec))
        continue;
      std::optional<CheckedChunk> chunk =
          CheckChunk(*parquet_, group, leaf, request().columns[*source].type, copy_options_->delta_integers);
      if (!chunk) continue;
      if (!copied_) copied_.emplace(rows_left_, *codec).chunks.resize(sources_.size());
      copied_->chunks[slot] = std::make_shared<CheckedChunk>(*std::move(chunk));
      is_copied[*column] = true;
    }
    return is_copied;
  }

  Status StartGroup(int group) {
    const auto metadata = footer().RowGroup(group);
    rows_left_ = metadata->num_rows();
    if (rows_left_ == 0) return {};
    for (size_t column = 0; column < leaves_.size(); ++column) {
      const auto is_encrypted = [&](int leaf) { return IsEncrypted(*metadata, leaf); };
      if (IsRead(column) && std::ranges::any_of(leaves_[column], is_encrypted)) return Encrypted();
    }
    const std::vector<bool> is_copied = CopyChunks(group);
    std::vector<int> leaves;
    decoded_.clear();
    for (size_t column = 0; column < leaves_.size(); ++column) {
      if (!IsRead(column) || is_copied[column]) continue;
      decoded_.push_back(column);
      leaves.append_range(leaves_[column]);
    }
    for (const int leaf : leaves) {
      if (IsInt96(leaf)) int96_readers_[leaf] = reader_->parquet_reader()->RowGroup(group)->RecordReader(leaf);
    }
    const int64_t row_bytes = std::max<int64_t>(metadata->total_byte_size() / rows_left_, 1);
    batch_rows_ = std::clamp<int64_t>(kBatchBytes / row_bytes, 1, kParquetBatchRows);
    reader_->set_batch_size(batch_rows_);
    batches_ = leaves.empty() ? nullptr : TRY(FromArrow(reader_->GetRecordBatchReader({group}, leaves)));
    return {};
  }

  Result<DataPtr> ReadRows() override {
    while (rows_left_ == 0 && next_group_ < end_group_) TRY(StartGroup(static_cast<int>(next_group_++)));
    if (rows_left_ == 0) return nullptr;
    const BatchPtr batch = batches_ ? TRY(FromArrow(batches_->Next())) : nullptr;
    const int64_t count = batch ? batch->num_rows() : std::min(rows_left_, batch_rows_);
    rows_left_ -= count;
    if (rows_left_ < 0 || (batches_ && (!batch || (rows_left_ == 0 && TRY(FromArrow(batches_->Next()))))))
      return Miscounted();
    arrow::ArrayDataVector columns(leaves_.size());
    for (size_t i = 0; i < decoded_.size(); ++i)
      columns[decoded_[i]] = TRY(Interpret(batch->column_data().at(i), leaves_[decoded_[i]], count));
    return arrow::ArrayData::Make(columns_->type, count, {nullptr}, std::move(columns), 0);
  }

  Result<int64_t> RowsBeforeRange() override { return rows_before_; }

  const ChunkCopyOptions* copy_options_ = nullptr;
  // For each column of the table, the request's.
  std::vector<std::optional<size_t>> sources_;

  std::optional<ParquetFile> parquet_;
  std::unique_ptr<parquet::arrow::FileReader> reader_;
  StoredCalendar calendar_;
  StoredCalendar int96_calendar_;
  DataPtr columns_;
  std::vector<std::vector<int>> leaves_;
  size_t next_group_ = 0;
  size_t end_group_ = 0;
  int64_t rows_before_ = 0;

  // Of the row group.
  int64_t rows_left_ = 0;
  int64_t batch_rows_ = 0;
  std::optional<CopiedRowGroup> copied_;
  std::vector<size_t> decoded_;
  std::unique_ptr<arrow::RecordBatchReader> batches_;
  std::map<int, std::shared_ptr<parquet::internal::RecordReader>> int96_readers_;
};

}  // namespace

std::unique_ptr<FileReader> NewParquetSourceReader(const ReadRequest& request) {
  return std::make_unique<ParquetSourceReader>(request);
}

}  // namespace lakeload
