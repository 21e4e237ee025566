#include <arrow/array/data.h>
#include <isa-l/crc.h>
#include <snappy-c.h>

#include <algorithm>
#include <bit>
#include <map>

#include "base/text.h"
#include "formats/avro/decoder.h"
#include "formats/decompressor.h"
#include "formats/readers.h"
#include "formats/text_window.h"
#include "formats/typed/calendar.h"
#include "formats/typed/typed_reader.h"

namespace lakeload {
namespace {

constexpr int64_t kSyncBytes = 16;
// Of a long.
constexpr int64_t kMostNumberBytes = 10;
// Some programs write a whole table as one block. Snappy cannot pack tighter than this.
constexpr size_t kMostRatio = 22;

Failure Damaged(std::string_view how) { return Fail(kDamagedFile, "it is damaged or not AVRO: {}", how); }
Failure TooLarge() {
  return Fail("RECORD_TOO_LARGE", "a block expands to over 256 MiB and over {} times its size, which is the limit",
              kMostRatio);
}

// Reads a file forwards, in whole blocks of kBlockBytes.
class FileWindow {
 public:
  explicit FileWindow(InputFile& file) : file_(file) {}

  [[nodiscard]] int64_t position() const { return position_; }
  [[nodiscard]] int64_t left() const { return file_.info().size - position_; }
  void MoveTo(int64_t position) { position_ = position; }

  // Fewer at the end of the file. They stay until the next call.
  Result<std::string_view> Peek(int64_t size) {
    if (position_ < start_ || position_ > End()) {
      start_ = position_ / kBlockBytes * kBlockBytes;
      bytes_.Resize(0);
    }
    if (const int64_t lacking = position_ + std::min(size, left()) - End(); lacking > 0) {
      const int64_t used = std::min(position_, End()) - start_;
      bytes_.DropFront(used);
      start_ += used;
      const size_t more = (lacking + kBlockBytes - 1) / kBlockBytes * kBlockBytes;
      const size_t read = TRY(file_.ReadAt(End(), {bytes_.Room(more), more}));
      bytes_.Resize(bytes_.size() + read);
    }
    return bytes_.view().substr(std::min(position_, End()) - start_, size);
  }

  Result<std::string_view> Take(int64_t size) {
    if (size < 0 || size > left()) return Damaged("it is cut off");
    const std::string_view bytes = ByteCursor(TRY(Peek(size))).Take(size);
    position_ += size;
    return bytes;
  }

  Result<int64_t> TakeNumber() {
    const std::string_view bytes = TRY(Peek(kMostNumberBytes));
    ByteCursor cursor(bytes);
    const int64_t number = cursor.Signed();
    position_ += cursor.position() - bytes.begin();
    return number;
  }

 private:
  [[nodiscard]] int64_t End() const { return start_ + std::ssize(bytes_); }

  InputFile& file_;
  ByteBuffer bytes_;
  int64_t start_ = 0;
  int64_t position_ = 0;
};

class AvroReader final : public TypedReader {
 public:
  using TypedReader::TypedReader;

 private:
  Result<DataPtr> Open(InputFile& file) override {
    FileWindow& window = window_.emplace(file);
    if (TRY(window.Take(4)) != "Obj\1") return Damaged("it does not start as Avro files do");
    std::map<std::string, std::string> metadata;
    for (int64_t count = 0; count > 0 || (count = TRY(window.TakeNumber())) != 0; --count) {
      if (count < -window.left()) return Damaged("it is cut off");
      if (count < 0) TRY(window.TakeNumber());
      count = std::abs(count);
      const std::string key(TRY(window.Take(TRY(window.TakeNumber()))));
      const std::string_view value = TRY(window.Take(TRY(window.TakeNumber())));
      if (key.starts_with("avro.") || key.starts_with("org.apache.spark.")) metadata[key] = value;
    }
    sync_ = TRY(window.Take(kSyncBytes));
    first_block_ = window.position();
    calendar_ = StoredCalendar::Of(
        [&](const std::string& key) { return metadata.contains(key) ? std::optional(metadata[key]) : std::nullopt; },
        request().options);
    TRY(ChooseCodec(metadata["avro.codec"]));
    decoder_.reset();
    if (!columns_ || metadata["avro.schema"] != schema_text_) {
      schema_ = TRY(ParseAvroSchema(metadata["avro.schema"], request().options.avro_schema));
      schema_text_ = metadata["avro.schema"];
      columns_ = AvroDecoder(schema_, std::vector(schema_.outputs.size(), true)).Finish();
    }
    return columns_;
  }

  Status ChooseCodec(const std::string& name) {
    if (name == codec_) return {};
    std::optional<Compression> compression;
    if (name == "deflate") compression = Compression::kRawDeflate;
    if (name == "zstandard") compression = Compression::kZstd;
    if (name == "bzip2") compression = Compression::kBzip2;
    if (name == "xz") compression = Compression::kXz;
    if (!compression && !name.empty() && name != "null" && name != "snappy")
      return Damaged(Format("the codec {} is unknown", Quoted(name)));
    decompressor_ = compression ? Decompressor::For(*compression) : nullptr;
    codec_ = name;
    return {};
  }

  // A block follows each sync marker.
  Result<int64_t> FindBlock(int64_t from) {
    if (from <= first_block_) return first_block_;
    for (window_->MoveTo(from - kSyncBytes); window_->left() > kSyncBytes;) {
      const std::string_view bytes = TRY(window_->Peek(kBlockBytes));
      if (const size_t found = bytes.find(sync_); found != std::string_view::npos)
        return window_->position() + static_cast<int64_t>(found) + kSyncBytes;
      window_->MoveTo(window_->position() + kBlockBytes - kSyncBytes);
    }
    return file().info().size;
  }

  [[nodiscard]] int64_t RecordAt(int64_t offset) const {
    return offset < file().info().size ? offset : ReadSummary::kNoRecord;
  }

  Status Enter(const ByteRange& range) override {
    const int64_t start = range.first_record ? *range.first_record : TRY(FindBlock(range.begin));
    window_->MoveTo(std::min(start, file().info().size));
    mutable_summary().first_record = RecordAt(start);
    range_end_ = std::min(range.end, file().info().size);
    rows_before_.reset();
    std::vector<bool> is_read(schema_.outputs.size());
    for (size_t i = 0; i < is_read.size(); ++i) is_read[i] = IsRead(i);
    decoder_.emplace(schema_, is_read);
    return {};
  }

  Result<std::string_view> ExpandSnappy(std::string_view bytes) {
    uint32_t checksum = 0;
    size_t size = 0;
    if (bytes.size() < sizeof checksum) return Damaged("a block is cut off");
    bytes.copy(reinterpret_cast<char*>(&checksum), sizeof checksum, bytes.size() - sizeof checksum);
    bytes.remove_suffix(sizeof checksum);
    if (snappy_uncompressed_length(bytes.begin(), bytes.size(), &size) != SNAPPY_OK || size > bytes.size() * kMostRatio)
      return Damaged("a block does not decompress");
    char* expanded = expanded_.Extend(size);
    if (snappy_uncompress(bytes.begin(), bytes.size(), expanded, &size) != SNAPPY_OK ||
        crc32_gzip_refl(0, reinterpret_cast<uint8_t*>(expanded), size) != std::byteswap(checksum))
      return Damaged("a block does not match its checksum");
    return expanded_.view();
  }

  Result<std::string_view> Expand(std::string_view bytes) {
    expanded_.Resize(0);
    if (codec_ == "snappy") return ExpandSnappy(bytes);
    if (!decompressor_) return bytes;
    decompressor_->Reset();
    const size_t most = std::max(kMaxRecordBytes, bytes.size() * kMostRatio);
    while (expanded_.size() <= most) {
      constexpr size_t kStep = 1 << 20;
      std::span<char> room(expanded_.Room(kStep), kStep);
      std::string_view step = bytes.substr(0, kStep);
      const Decompressor::Outcome outcome = decompressor_->Expand(step, room);
      const auto used = static_cast<size_t>(step.begin() - bytes.begin());
      bytes.remove_prefix(used);
      expanded_.Resize(expanded_.size() + kStep - room.size());
      if (outcome == Decompressor::Outcome::kEnded) return expanded_.view();
      if (outcome == Decompressor::Outcome::kDamaged || (used == 0 && room.size() == kStep))
        return Damaged("a block does not decompress");
    }
    return TooLarge();
  }

  Status StartBlock() {
    const int64_t records = TRY(window_->TakeNumber());
    const int64_t size = TRY(window_->TakeNumber());
    if (records < 0 || size < 0 || size > window_->left()) return Damaged("it is cut off");
    const std::string_view block = TRY(window_->Take(size + kSyncBytes));
    if (!block.ends_with(sync_)) return Damaged("a block lacks its sync marker");
    decoder_->StartBlock(TRY(Expand(block.substr(0, size))), records);
    return {};
  }

  Result<DataPtr> ReadRows() override {
    for (decoder_->Decode(); !decoder_->IsFull() && window_->position() < range_end_; decoder_->Decode())
      TRY(StartBlock());
    mutable_summary().next_record = RecordAt(window_->position());
    const DataPtr stored = decoder_->Finish();
    if (stored->length == 0) return nullptr;
    DataPtr rows = TRY(Simplify(stored));
    for (arrow::ArrayData* leaf : LeavesOf(*rows)) TRY(calendar_.Rebase(*leaf));
    return rows;
  }

  Result<int64_t> RowsBeforeRange() override {
    if (rows_before_) return *rows_before_;
    uint64_t rows = 0;
    FileWindow window(file());
    for (window.MoveTo(first_block_); window.left() > 0 && window.position() < summary().first_record;) {
      rows += TRY(window.TakeNumber());
      const int64_t size = TRY(window.TakeNumber());
      window.MoveTo(window.position() + std::clamp<int64_t>(size, 0, window.left()) + kSyncBytes);
    }
    return rows_before_.emplace(static_cast<int64_t>(std::min<uint64_t>(rows, INT64_MAX / 2)));
  }

  std::optional<FileWindow> window_;
  std::string sync_;
  int64_t first_block_ = 0;
  StoredCalendar calendar_;

  // These are kept from file to file.
  std::string codec_;
  std::unique_ptr<Decompressor> decompressor_;
  ByteBuffer expanded_;
  std::string schema_text_;
  AvroType schema_;
  DataPtr columns_;

  std::optional<AvroDecoder> decoder_;
  int64_t range_end_ = 0;
  std::optional<int64_t> rows_before_;
};

}  // namespace

std::unique_ptr<FileReader> NewAvroReader(const ReadRequest& request) { return std::make_unique<AvroReader>(request); }

}  // namespace lakeload
