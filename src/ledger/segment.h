#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include <deque>
#include <optional>
#include "formats/parquet/reader.h"
#include "ledger/entry.h"
#include "ledger/file_traits.h"
#include "ledger/manifest.h"

namespace lakeload {

class ParquetWriter;

/// Steps through the entries of a segment in the order of their keys.
class SegmentCursor {
 public:
  /// Verifies the checksum, and stands on the first entry.
  static Result<SegmentCursor> Open(const Snapshot& table, const Segment& segment);

  [[nodiscard]] bool at_end() const { return columns_.empty(); }
  Status Advance();

  /// Valid until Advance.
  [[nodiscard]] std::string_view key() const;
  [[nodiscard]] FileTraits traits() const;
  [[nodiscard]] uint64_t stamp() const;
  [[nodiscard]] uint64_t content_hash() const;
  [[nodiscard]] uint64_t empty_reading() const;
  [[nodiscard]] std::string_view source() const;
  [[nodiscard]] bool has_parts() const;
  [[nodiscard]] int64_t loaded_micros() const;
  [[nodiscard]] LedgerEntry entry() const;

 private:
  SegmentCursor(Segment segment, StreamPtr batches) : segment_(std::move(segment)), batches_(std::move(batches)) {}

  [[nodiscard]] std::string_view Text(size_t column) const;
  [[nodiscard]] int64_t Integer(size_t column, int64_t if_null = 0) const;

  Segment segment_;
  StreamPtr batches_;
  std::vector<ArrayPtr> columns_;
  int64_t row_ = 0;
};

/// Steps through several segments, a file at a time.
class LedgerCursor {
 public:
  static Result<LedgerCursor> Open(const Snapshot& table, std::span<const Segment> segments);

  /// Moves to the first or the next file. False if there is none.
  Result<bool> NextFile();
  /// All that it has under one key, oldest first.
  [[nodiscard]] const std::vector<LedgerEntry>& entries() const { return entries_; }
  /// Its later entries are under another key.
  [[nodiscard]] bool has_left() const { return !successors_.empty() || entries_.back().is_vacated; }

 private:
  Status ReadNextKey();

  std::vector<SegmentCursor> segments_;
  std::vector<LedgerEntry> entries_;
  // Of the files that had the same key later.
  std::deque<LedgerEntry> successors_;
};

/// Writes entries, which come in the order of their keys and are either all marked or none.
class SegmentWriter {
 public:
  /// The version of new entries is left open.
  SegmentWriter(const Snapshot& table, bool with_versions);
  SegmentWriter(Storage& storage, std::string table_location, bool with_versions);
  ~SegmentWriter();

  Status Add(const LedgerEntry& entry);
  /// Nothing if there was no entry.
  Result<std::optional<Segment>> Finish();

 private:
  Status Flush();

  Storage& storage_;
  std::string location_;
  bool with_versions_;
  Segment segment_;
  std::unique_ptr<ParquetWriter> writer_;
  std::vector<Row> rows_;
};

/// Writes a segment of `table` again, with each entry edited, into the ledger of the table at `location`.
Result<Segment> RewriteSegment(const Snapshot& table, const Segment& segment, const std::string& location,
                               const std::function<void(LedgerEntry&)>& edit);

/// Merges committed segments of about the same size, so that their number grows with the logarithm of the entries.
Result<std::vector<Segment>> CompactSegments(const Snapshot& table, const std::vector<Segment>& segments);

}  // namespace lakeload
