#include "ledger/segment.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <map>

#include "base/random.h"
#include "formats/parquet/writer.h"

namespace lakeload {
namespace {

constexpr size_t kBatchRows = 4096;
constexpr int64_t kChecksumBlockBytes = 256 << 10;
// A tier holds the segments whose sizes have the same number of base-4 digits, and is merged when it has four.
constexpr int kBitsPerTier = 2;
constexpr size_t kSegmentsPerMerge = 1 << kBitsPerTier;

enum Column : uint8_t {
  kKey,
  kSize,
  kModified,
  kFingerprint,
  kRowsLoaded,
  kRowsRejected,
  kFilePath,
  kPathColumn,
  kIsRepeat,
  kSource,
  kVersion,
  kLoaded,
  kParts,
  kStamp,
  kInode,
  kListedPath,
  kEmptyReading,
  kFlags,
};

enum Flag : uint8_t { kVacated = 1, kSuccessor = 2, kAppended = 4 };

const Schema& SegmentSchema() {
  static const Schema kSchema = {{"key", TypeKind::kBinary, false},
                                 {"size", TypeKind::kLong, false},
                                 {"modified_micros", TypeKind::kLong, false},
                                 {"fingerprint", TypeKind::kLong, false},
                                 {"rows_loaded", TypeKind::kLong, false},
                                 {"rows_rejected", TypeKind::kLong, false},
                                 {"file_path", TypeKind::kBinary, false},
                                 {"path_column", TypeKind::kBinary, false},
                                 {"is_repeat", TypeKind::kLong, false},
                                 {"source", TypeKind::kBinary, false},
                                 {"version", TypeKind::kLong},
                                 {"loaded_micros", TypeKind::kLong},
                                 {"parts", TypeKind::kBinary},
                                 {"stamp", TypeKind::kLong},
                                 {"inode", TypeKind::kLong},
                                 {"listed_path", TypeKind::kBinary},
                                 {"empty_reading", TypeKind::kLong},
                                 {"flags", TypeKind::kLong}};
  return kSchema;
}

class ChecksummedOutput final : public OutputFile {
 public:
  /// `checksum` is set on Close.
  ChecksummedOutput(std::unique_ptr<OutputFile> file, uint64_t& checksum)
      : file_(std::move(file)), checksum_(checksum) {
    XXH64_reset(&state_, 0);
  }

  Status Append(std::string_view bytes) override {
    XXH64_update(&state_, bytes.data(), bytes.size());
    return file_->Append(bytes);
  }

  Status Close() override {
    checksum_ = XXH64_digest(&state_);
    return file_->Close();
  }

 private:
  std::unique_ptr<OutputFile> file_;
  uint64_t& checksum_;
  XXH64_state_t state_{};
};

Result<uint64_t> ChecksumOf(InputFile& file) {
  XXH64_state_t state;
  XXH64_reset(&state, 0);
  std::string block(static_cast<size_t>(std::min(file.info().size, kChecksumBlockBytes)), '\0');
  for (int64_t offset = 0; offset < file.info().size; offset += std::ssize(block)) {
    XXH64_update(&state, block.data(), TRY(file.ReadAt(offset, block)));
  }
  return XXH64_digest(&state);
}

void Describe(const LedgerEntry& entry, Segment& segment) {
  if (segment.entries++ == 0) {
    segment.min_key = entry.key;
    segment.min_modified_micros = segment.max_modified_micros = entry.modified_micros;
    segment.marked = entry.marked;
    segment.version = entry.version;
  }
  segment.max_key = entry.key;
  segment.min_modified_micros = std::min(segment.min_modified_micros, entry.modified_micros);
  segment.max_modified_micros = std::max(segment.max_modified_micros, entry.modified_micros);
  segment.version = std::max(segment.version, entry.version);
  segment.loaded_micros = std::max(segment.loaded_micros, entry.loaded_micros);
}

Result<Segment> MergeSegments(const Snapshot& table, std::span<const Segment> segments) {
  SegmentWriter writer(table, /*with_versions=*/true);
  for (LedgerCursor cursor = TRY(LedgerCursor::Open(table, segments)); TRY(cursor.NextFile());) {
    for (const LedgerEntry& entry : cursor.entries()) TRY(writer.Add(entry));
  }
  return TRY(writer.Finish()).value_or(Segment());
}

int TierOf(int64_t entries) { return (std::bit_width(static_cast<uint64_t>(entries)) - 1) / kBitsPerTier; }

// Segments that will become one. Planning the cascade first means that no entry is written twice.
struct Group {
  std::vector<Segment> segments;
  int64_t entries = 0;
};

std::vector<Group> PlanMerges(const std::vector<Segment>& segments, bool marked) {
  std::map<int, std::vector<Group>> tiers;
  for (const Segment& segment : segments) {
    if (segment.marked == marked) tiers[TierOf(segment.entries)].push_back({{segment}, segment.entries});
  }
  std::vector<Group> planned;
  for (const auto& [tier, groups] : tiers) {
    if (groups.size() < kSegmentsPerMerge) {
      planned.append_range(groups);
      continue;
    }
    Group merged;
    for (const Group& group : groups) {
      merged.segments.append_range(group.segments);
      merged.entries += group.entries;
    }
    tiers[std::max(tier + 1, TierOf(merged.entries))].push_back(std::move(merged));
  }
  return planned;
}

}  // namespace

Result<SegmentCursor> SegmentCursor::Open(const Snapshot& table, const Segment& segment) {
  const std::string path = LedgerPath(table.location(), segment.name);
  const std::shared_ptr<InputFile> file = TRY(table.env().storage.Open(path));
  if (TRY(ChecksumOf(*file)) != segment.checksum) return CorruptLedgerFile(path, "its checksum is wrong");
  SegmentCursor cursor(segment, TRY(TRY(ParquetReader::Open(file))->Read(SegmentSchema())));
  TRY(cursor.Advance());
  return cursor;
}

Status SegmentCursor::Advance() {
  if (!columns_.empty() && ++row_ < columns_[kKey]->length()) return {};
  const BatchPtr batch = TRY(batches_->Next());
  columns_ = batch ? batch->columns() : std::vector<ArrayPtr>();
  row_ = 0;
  return {};
}

std::string_view SegmentCursor::Text(size_t column) const {
  return static_cast<const arrow::BinaryArray&>(*columns_[column]).GetView(row_);
}

int64_t SegmentCursor::Integer(size_t column, int64_t if_null) const {
  const auto& array = static_cast<const arrow::Int64Array&>(*columns_[column]);
  return array.IsNull(row_) ? if_null : array.Value(row_);
}

std::string_view SegmentCursor::key() const { return Text(kKey); }
uint64_t SegmentCursor::stamp() const { return Integer(kStamp); }
uint64_t SegmentCursor::content_hash() const { return ContentHash(Integer(kSize), Integer(kFingerprint)); }
uint64_t SegmentCursor::empty_reading() const { return Integer(kEmptyReading); }

FileTraits SegmentCursor::traits() const {
  return {key(), Text(columns_[kListedPath]->IsValid(row_) ? kListedPath : kFilePath), Integer(kSize),
          Integer(kModified), std::bit_cast<uint64_t>(Integer(kInode))};
}

std::string_view SegmentCursor::source() const { return Text(kSource); }
bool SegmentCursor::has_parts() const { return columns_[kParts]->IsValid(row_); }
int64_t SegmentCursor::loaded_micros() const { return Integer(kLoaded, segment_.loaded_micros); }

LedgerEntry SegmentCursor::entry() const {
  return {.key = std::string(key()),
          .size = Integer(kSize),
          .modified_micros = Integer(kModified),
          .fingerprint = std::bit_cast<uint64_t>(Integer(kFingerprint)),
          .rows_loaded = Integer(kRowsLoaded),
          .rows_rejected = Integer(kRowsRejected),
          .file_path = std::string(Text(kFilePath)),
          .path_column = std::string(Text(kPathColumn)),
          .is_repeat = Integer(kIsRepeat) != 0,
          .marked = segment_.marked,
          .source = std::string(source()),
          .parts = std::string(has_parts() ? Text(kParts) : ""),
          .stamp = stamp(),
          .inode = std::bit_cast<uint64_t>(Integer(kInode)),
          .listed_path = std::string(columns_[kListedPath]->IsValid(row_) ? Text(kListedPath) : ""),
          .empty_reading = empty_reading(),
          .is_vacated = (Integer(kFlags) & kVacated) != 0,
          .is_successor = (Integer(kFlags) & kSuccessor) != 0,
          .is_appended = (Integer(kFlags) & kAppended) != 0,
          .version = Integer(kVersion, segment_.version),
          .loaded_micros = loaded_micros()};
}

Result<LedgerCursor> LedgerCursor::Open(const Snapshot& table, std::span<const Segment> segments) {
  LedgerCursor cursor;
  for (const Segment& segment : segments) cursor.segments_.push_back(TRY(SegmentCursor::Open(table, segment)));
  return cursor;
}

Status LedgerCursor::ReadNextKey() {
  std::erase_if(segments_, [](const SegmentCursor& segment) { return segment.at_end(); });
  if (segments_.empty()) return {};
  const std::string key(std::ranges::min_element(segments_, {}, &SegmentCursor::key)->key());
  for (SegmentCursor& segment : segments_) {
    while (!segment.at_end() && segment.key() == key) {
      successors_.push_back(segment.entry());
      TRY(segment.Advance());
    }
  }
  std::ranges::sort(successors_, {}, &LedgerEntry::version);
  // After a RESTORE, two segments can hold the same mark.
  successors_.erase(std::ranges::unique(successors_).begin(), successors_.end());
  return {};
}

Result<bool> LedgerCursor::NextFile() {
  if (successors_.empty()) TRY(ReadNextKey());
  for (entries_.clear(); !successors_.empty() && (entries_.empty() || !successors_.front().is_successor);) {
    entries_.push_back(std::move(successors_.front()));
    successors_.pop_front();
  }
  return !entries_.empty();
}

SegmentWriter::SegmentWriter(const Snapshot& table, bool with_versions)
    : SegmentWriter(table.env().storage, table.location(), with_versions) {}

SegmentWriter::SegmentWriter(Storage& storage, std::string table_location, bool with_versions)
    : storage_(storage), location_(std::move(table_location)), with_versions_(with_versions) {}

SegmentWriter::~SegmentWriter() = default;

Status SegmentWriter::Add(const LedgerEntry& entry) {
  if (rows_.size() == kBatchRows) TRY(Flush());
  Describe(entry, segment_);
  const auto text = [](const std::string& value) { return value.empty() ? Value() : value; };
  const auto number = [](uint64_t value) { return value == 0 ? Value() : std::bit_cast<int64_t>(value); };
  const unsigned flags =
      (entry.is_vacated ? kVacated : 0) | (entry.is_successor ? kSuccessor : 0) | (entry.is_appended ? kAppended : 0);
  rows_.push_back({entry.key, entry.size, entry.modified_micros, std::bit_cast<int64_t>(entry.fingerprint),
                   entry.rows_loaded, entry.rows_rejected, entry.file_path, entry.path_column, int{entry.is_repeat},
                   entry.source, with_versions_ ? entry.version : Value(),
                   with_versions_ ? entry.loaded_micros : Value(), text(entry.parts), number(entry.stamp),
                   number(entry.inode), text(entry.listed_path), number(entry.empty_reading), number(flags)});
  return {};
}

Status SegmentWriter::Flush() {
  if (!writer_) {
    segment_.name = "s-" + NewUuid() + ".parquet";
    auto file = TRY(storage_.Create(LedgerPath(location_, segment_.name)));
    writer_ = TRY(
        ParquetWriter::Open(std::make_unique<ChecksummedOutput>(std::move(file), segment_.checksum), SegmentSchema()));
  }
  return writer_->Write(*TRY(BatchFromRows(SegmentSchema(), std::exchange(rows_, {}))));
}

Result<std::optional<Segment>> SegmentWriter::Finish() {
  if (segment_.entries == 0) return std::nullopt;
  TRY(Flush());
  TRY(writer_->Finish());
  return segment_;
}

Result<Segment> RewriteSegment(const Snapshot& table, const Segment& segment, const std::string& location,
                               const std::function<void(LedgerEntry&)>& edit) {
  SegmentWriter writer(table.env().storage, location, /*with_versions=*/true);
  for (SegmentCursor cursor = TRY(SegmentCursor::Open(table, segment)); !cursor.at_end();) {
    LedgerEntry entry = cursor.entry();
    edit(entry);
    TRY(writer.Add(entry));
    TRY(cursor.Advance());
  }
  return TRY(writer.Finish()).value_or(Segment());
}

Result<std::vector<Segment>> CompactSegments(const Snapshot& table, const std::vector<Segment>& segments) {
  std::vector<Segment> compacted;
  for (const bool marked : {false, true}) {
    for (const Group& group : PlanMerges(segments, marked)) {
      compacted.push_back(group.segments.size() == 1 ? group.segments[0] : TRY(MergeSegments(table, group.segments)));
    }
  }
  return compacted;
}

}  // namespace lakeload
