#include "formats/parquet/writer.h"

#include <arrow/array/data.h>
#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <arrow/record_batch.h>
#include <arrow/util/compression.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/column_writer.h>
#include <parquet/file_writer.h>
#include <parquet/metadata.h>
#include <parquet/schema.h>

#include <algorithm>
#include <deque>

#include <arrow/array/array_binary.h>
#include <arrow/array/builder_binary.h>
#include "base/text.h"
#include "formats/parquet/column_encoder.h"
#include "formats/parquet/stored_names.h"
#include "formats/parquet/variant.h"
#include "types/variant/view.h"

namespace lakeload {
namespace {

using parquet::LogicalType;
using parquet::Repetition;
using parquet::schema::GroupNode;
using parquet::schema::NodePtr;

NodePtr LeafNode(const Field& field, Repetition::type repetition) {
  const auto leaf = [&](std::shared_ptr<const LogicalType> logical, parquet::Type::type physical, int length = -1) {
    return parquet::schema::PrimitiveNode::Make(StoredName(field), repetition, std::move(logical), physical, length,
                                                StoredId(field));
  };
  switch (field.type.kind()) {
    case TypeKind::kBoolean: return leaf(LogicalType::None(), parquet::Type::BOOLEAN);
    case TypeKind::kByte: return leaf(LogicalType::Int(8, true), parquet::Type::INT32);
    case TypeKind::kShort: return leaf(LogicalType::Int(16, true), parquet::Type::INT32);
    case TypeKind::kInt: return leaf(LogicalType::None(), parquet::Type::INT32);
    case TypeKind::kLong: return leaf(LogicalType::None(), parquet::Type::INT64);
    case TypeKind::kFloat: return leaf(LogicalType::None(), parquet::Type::FLOAT);
    case TypeKind::kDouble: return leaf(LogicalType::None(), parquet::Type::DOUBLE);
    case TypeKind::kString: return leaf(LogicalType::String(), parquet::Type::BYTE_ARRAY);
    case TypeKind::kBinary: return leaf(LogicalType::None(), parquet::Type::BYTE_ARRAY);
    case TypeKind::kDate: return leaf(LogicalType::Date(), parquet::Type::INT32);
    case TypeKind::kTimestamp:
    case TypeKind::kTimestampNtz:
      return leaf(LogicalType::Timestamp(field.type.Is(TypeKind::kTimestamp), LogicalType::TimeUnit::MICROS),
                  parquet::Type::INT64);
    case TypeKind::kDecimal: {
      const auto decimal = LogicalType::Decimal(field.type.precision(), field.type.scale());
      if (field.type.precision() <= kMostInt32Digits) return leaf(decimal, parquet::Type::INT32);
      if (field.type.precision() <= kMostInt64Digits) return leaf(decimal, parquet::Type::INT64);
      return leaf(decimal, parquet::Type::FIXED_LEN_BYTE_ARRAY, sizeof(Int128));
    }
    default: throw parquet::ParquetException("it cannot hold ", QuoteName(field.name), " of type ", field.type.ToSql());
  }
}

// Also lists the leaves, with their paths and types.
NodePtr ToNode(const Field& field, Repetition::type repetition, std::vector<std::string> path,
               std::vector<ColumnStatistics>& leaves) {
  path.push_back(StoredName(field));
  if (field.type.Is(TypeKind::kVariant)) {
    leaves.insert(leaves.end(), 2, {.path = std::move(path), .type = field.type});
    // Without Parquet's annotation, at which Spark 4.0 fails to open the file.
    return GroupNode::Make(StoredName(field), repetition,
                           {LeafNode({"metadata", TypeKind::kBinary}, Repetition::REQUIRED),
                            LeafNode({"value", TypeKind::kBinary}, Repetition::REQUIRED)},
                           nullptr, StoredId(field));
  }
  if (field.type.children().empty()) {
    leaves.push_back({.path = std::move(path), .type = field.type});
    return LeafNode(field, repetition);
  }
  parquet::schema::NodeVector children;
  for (const Field& child : field.type.children()) {
    const bool is_key = field.type.Is(TypeKind::kMap) && children.empty();
    children.push_back(ToNode(child, is_key ? Repetition::REQUIRED : Repetition::OPTIONAL, path, leaves));
  }
  if (field.type.Is(TypeKind::kStruct))
    return GroupNode::Make(StoredName(field), repetition, children, nullptr, StoredId(field));
  const bool is_map = field.type.Is(TypeKind::kMap);
  return GroupNode::Make(StoredName(field), repetition,
                         {GroupNode::Make(is_map ? "key_value" : "list", Repetition::REPEATED, children)},
                         is_map ? LogicalType::Map() : LogicalType::List(), StoredId(field));
}

NodePtr WithLayout(const parquet::schema::Node& leaf, const ChunkLayout& layout) {
  return parquet::schema::PrimitiveNode::Make(
      leaf.name(), layout.is_required ? Repetition::REQUIRED : Repetition::OPTIONAL, leaf.logical_type(),
      static_cast<parquet::Type::type>(layout.physical_type), layout.length, leaf.field_id());
}

std::vector<std::optional<ChunkLayout>> LayoutsOf(const CopiedRowGroup& group) {
  std::vector<std::optional<ChunkLayout>> layouts;
  layouts.reserve(group.chunks.size());
  for (const auto& chunk : group.chunks) layouts.push_back(chunk ? std::optional(chunk->layout) : std::nullopt);
  return layouts;
}

// Gathers small writes. It keeps the storage's error, which libparquet would otherwise reword.
class Sink final : public arrow::io::OutputStream {
 public:
  explicit Sink(std::unique_ptr<OutputFile> file) : file_(std::move(file)) {}

  arrow::Status Write(const void* data, int64_t size) override {
    constexpr size_t kWriteBytes = 256 << 10;
    const std::string_view bytes(static_cast<const char*>(data), static_cast<size_t>(size));
    position_ += size;
    if (bytes.size() >= kWriteBytes) {
      Drain();
      if (status_) status_ = file_->Append(bytes);
    } else {
      pending_.Append(bytes);
    }
    if (pending_.size() >= kWriteBytes) Drain();
    return arrow::Status::OK();
  }
  [[nodiscard]] arrow::Result<int64_t> Tell() const override { return position_; }
  arrow::Status Close() override { return arrow::Status::OK(); }
  [[nodiscard]] bool closed() const override { return false; }

  [[nodiscard]] int64_t position() const { return position_; }

  Status WriteOut() {
    Drain();
    pending_ = {};
    return status_;
  }
  Status CloseFile() {
    TRY(WriteOut());
    return file_->Close();
  }

 private:
  void Drain() {
    if (status_) status_ = file_->Append(pending_.view());
    pending_.Resize(0);
  }

  std::unique_ptr<OutputFile> file_;
  ByteBuffer pending_;
  int64_t position_ = 0;
  Status status_;
};

arrow::Compression::type ToCompression(ParquetCodec codec) {
  switch (codec) {
    case ParquetCodec::kNone: return arrow::Compression::UNCOMPRESSED;
    case ParquetCodec::kSnappy: return arrow::Compression::SNAPPY;
    case ParquetCodec::kGzip: return arrow::Compression::GZIP;
    case ParquetCodec::kZstd: return arrow::Compression::ZSTD;
  }
  std::unreachable();
}

// Spark takes a file's calendar from the version of Spark that it names, and from nothing else. 3.1 is the first to
// stand for the proleptic Gregorian one in all types. Without it, Spark's settings decide, and may shift early dates.
void MarkGregorian(arrow::KeyValueMetadata& marks) { marks.Append("org.apache.spark.version", "3.1.0"); }

template <typename Body>
auto Guarded(Body body) {
  return Catching("FAILED_WRITE_FILE", "Cannot write a Parquet file", body);
}

// Both halves are required in their group, so each has the levels of the whole.
void AddVariantHalf(const LeafRows& rows, std::string_view (VariantView::*half)() const, ColumnEncoder& column) {
  const arrow::BinaryArray variants(rows.array.Copy());
  arrow::BinaryBuilder builder;
  for (size_t i = 0; i < rows.values.count; ++i)
    PARQUET_THROW_NOT_OK(builder.Append((VariantView(variants.GetView(rows.values[i])).*half)()));
  PARQUET_ASSIGN_OR_THROW(const ArrayPtr halves, builder.Finish());
  column.Add({*halves->data(), {.count = rows.values.count}, rows.definitions, rows.repetitions});
}

class PagedWriter final : public CopyingWriter {
 public:
  PagedWriter(std::unique_ptr<OutputFile> file, const Schema& schema, const ParquetWriteOptions& options,
              std::vector<std::optional<ChunkLayout>> copied)
      : copied_(std::move(copied)),
        sink_(std::make_shared<Sink>(std::move(file))),
        compression_(ToCompression(options.codec)),
        codec_(parquet::GetCodec(compression_)) {
    std::vector<ColumnStatistics> leaves;
    parquet::schema::NodeVector nodes;
    copied_.resize(schema.size());
    for (const Field& field : schema) {
      const std::optional<ChunkLayout>& layout = copied_[nodes.size()];
      const NodePtr node = ToNode(field, Repetition::OPTIONAL, {}, leaves);
      slots_.resize(leaves.size(), nodes.size());
      nodes.push_back(layout ? WithLayout(*node, *layout) : node);
    }
    descriptor_.Init(GroupNode::Make("spark_schema", Repetition::REQUIRED, nodes));
    metadata_ = parquet::FileMetaDataBuilder::Make(
        &descriptor_, parquet::WriterProperties::Builder().compression(compression_)->build());

    // A wide table shares the memory among its columns, and needs larger row groups to keep its footer small.
    const size_t width = std::max<size_t>(leaves.size(), 1);
    settings_ = {.compression = &file_compression_,
                 .delta_integers = options.delta_integers,
                 .page_bytes = std::clamp<size_t>((16 << 20) / width, 4 << 10, 64 << 10),
                 .dictionary_bytes = std::clamp<size_t>((16 << 20) / width, 4 << 10, 1 << 20)};
    row_group_bytes_ = options.row_group_bytes * std::clamp<int64_t>(static_cast<int64_t>(width) / 64, 1, 4);
    for (ColumnStatistics& leaf : leaves) {
      has_datetimes_ |= leaf.type.IsDatetime();
      is_of_variant_.push_back(leaf.type.Is(TypeKind::kVariant));
      if (is_of_variant_.back()) leaf.type = TypeKind::kBinary;
      columns_.emplace_back(*descriptor_.Column(static_cast<int>(columns_.size())), std::move(leaf), settings_);
    }
    PARQUET_THROW_NOT_OK(sink_->Write(parquet::kParquetMagic, sizeof parquet::kParquetMagic));
  }

  Status Write(const arrow::RecordBatch& batch) override {
    return WriteSelection(batch, {.count = static_cast<size_t>(batch.num_rows())});
  }

  Status WriteRows(const arrow::RecordBatch& batch, std::span<const int32_t> rows) override {
    return WriteSelection(batch, {.indices = rows.data(), .count = rows.size()});
  }

  [[nodiscard]] bool Takes(const CopiedRowGroup& group) const override {
    return ToCompression(group.codec) == compression_ && LayoutsOf(group) == copied_;
  }

  Result<bool> WriteBeside(const arrow::RecordBatch& batch, const CopiedRowGroup& group) override {
    return Guarded([&]() -> Result<bool> {
      Encode(batch, {.count = static_cast<size_t>(batch.num_rows())});
      if (group_rows_ < group.rows) return false;
      TRY(EndRowGroup(&group));
      return true;
    });
  }

  [[nodiscard]] int64_t HeldBytes() const override { return Sum(&ColumnEncoder::HeldBytes); }
  [[nodiscard]] int64_t EstimatedBytes() const override {
    return sink_->position() + Sum(&ColumnEncoder::EncodedBytes);
  }

  Result<ParquetFileSummary> Finish() override {
    TRY(Guarded([&]() -> Status {
      TRY(EndRowGroup());
      const auto marks = std::make_shared<arrow::KeyValueMetadata>();
      if (has_datetimes_) MarkGregorian(*marks);
      if (std::ranges::contains(is_of_variant_, true)) marks->Append(kVariantMark, "true");
      parquet::WriteFileMetaData(*metadata_->Finish(marks->size() > 0 ? marks : nullptr), sink_.get());
      return sink_->CloseFile();
    }));
    ParquetFileSummary summary{.rows = file_rows_, .bytes = sink_->position()};
    for (int i = 0; i < descriptor_.num_columns(); ++i) {
      const parquet::ColumnDescriptor& leaf = *descriptor_.Column(i);
      // Either half of a VARIANT has its count of NULLs.
      if (leaf.max_repetition_level() == 0 && (!is_of_variant_[i] || leaf.name() == "value"))
        summary.columns.push_back(columns_[i].Statistics());
    }
    return summary;
  }

 private:
  void Encode(const arrow::RecordBatch& batch, Selection rows) {
    size_t next = 0;
    for (const auto& column : batch.column_data()) {
      if (copied_[slots_[next]]) {
        ++next;
      } else {
        Shred(*column, rows, [&](const LeafRows& leaf) {
          if (!is_of_variant_[next]) return columns_[next++].Add(leaf);
          AddVariantHalf(leaf, &VariantView::metadata, columns_[next++]);
          AddVariantHalf(leaf, &VariantView::value, columns_[next++]);
        });
      }
    }
    group_rows_ += static_cast<int64_t>(rows.count);
  }

  Status WriteSelection(const arrow::RecordBatch& batch, Selection rows) {
    // Pages and row groups end only between steps.
    constexpr size_t kStepRows = 4096;
    constexpr int64_t kMostGroupRows = 1 << 20;
    return Guarded([&]() -> Status {
      for (size_t done = 0; done < rows.count; done += kStepRows) {
        const Selection step{rows.indices != nullptr ? rows.indices + done : nullptr, static_cast<int32_t>(done),
                             std::min(kStepRows, rows.count - done)};
        Encode(batch, step);
        if (group_rows_ >= kMostGroupRows || Sum(&ColumnEncoder::EncodedBytes) >= row_group_bytes_) TRY(EndRowGroup());
      }
      return {};
    });
  }

  Status EndRowGroup(const CopiedRowGroup* copied = nullptr) {
    if (group_rows_ == 0) return {};
    parquet::RowGroupMetaDataBuilder& group = *metadata_->AppendRowGroup();
    group.set_num_rows(group_rows_);
    int64_t bytes = 0;
    for (size_t leaf = 0; leaf < columns_.size(); ++leaf) {
      parquet::ColumnChunkMetaDataBuilder& chunk = *group.NextColumnChunk();
      if (!copied_[slots_[leaf]]) {
        bytes += columns_[leaf].WriteChunk(*parquet::PageWriter::Open(sink_, compression_, &chunk), chunk);
        continue;
      }
      if (copied == nullptr || copied->rows != group_rows_)
        return Fail("INTERNAL_ERROR", "A copied row group lost or gained rows.");
      const CheckedChunk& source = *copied->chunks[slots_[leaf]];
      columns_[leaf].DescribeCopy(source, sink_->position(), chunk);
      PARQUET_THROW_NOT_OK(sink_->Write(source.bytes->data(), source.bytes->size()));
      bytes += source.uncompressed_bytes;
    }
    group.Finish(bytes);
    file_rows_ += std::exchange(group_rows_, 0);
    return sink_->WriteOut();
  }

  [[nodiscard]] int64_t Sum(size_t (ColumnEncoder::*measure)() const) const {
    size_t total = 0;
    for (const ColumnEncoder& column : columns_) total += (column.*measure)();
    return static_cast<int64_t>(total);
  }

  // For each column of the schema.
  std::vector<std::optional<ChunkLayout>> copied_;
  // For each leaf, its column.
  std::vector<size_t> slots_;
  std::vector<bool> is_of_variant_;
  std::shared_ptr<Sink> sink_;
  arrow::Compression::type compression_;
  std::unique_ptr<arrow::util::Codec> codec_;
  FileCompression file_compression_{codec_.get()};
  parquet::SchemaDescriptor descriptor_;
  std::unique_ptr<parquet::FileMetaDataBuilder> metadata_;
  PageSettings settings_;
  std::deque<ColumnEncoder> columns_;
  bool has_datetimes_ = false;
  int64_t row_group_bytes_ = 0;
  int64_t group_rows_ = 0;
  int64_t file_rows_ = 0;
};

}  // namespace

Result<std::unique_ptr<ParquetWriter>> ParquetWriter::Open(std::unique_ptr<OutputFile> file, const Schema& schema,
                                                           const ParquetWriteOptions& options) {
  return Guarded([&]() -> Result<std::unique_ptr<ParquetWriter>> {
    return std::make_unique<PagedWriter>(std::move(file), schema, options, LayoutsOf({}));
  });
}

Result<std::unique_ptr<CopyingWriter>> CopyingWriter::Open(std::unique_ptr<OutputFile> file, const Schema& schema,
                                                           ParquetWriteOptions options, const CopiedRowGroup& first) {
  options.codec = first.codec;
  return Guarded([&]() -> Result<std::unique_ptr<CopyingWriter>> {
    return std::make_unique<PagedWriter>(std::move(file), schema, options, LayoutsOf(first));
  });
}

}  // namespace lakeload
