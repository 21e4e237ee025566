#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "formats/parquet/reader.h"
#include "ledger/entry.h"
#include "ledger/manifest.h"

namespace lakeload {

/// Steps through the entries of a segment in the order of their keys.
class SegmentCursor {
 public:
  /// Verifies the checksum, and stands on the first entry.
  static Result<SegmentCursor> Open(const Snapshot& table, const Segment& segment);

  [[nodiscard]] bool at_end() const { return columns_.empty(); }
  Status Advance();

  /// Valid until Advance.
  [[nodiscard]] std::string_view key() const;
  [[nodiscard]] int64_t size() const;
  [[nodiscard]] int64_t modified_micros() const;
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
  /// All that have its key, oldest first.
  [[nodiscard]] const std::vector<LedgerEntry>& entries() const { return entries_; }

 private:
  std::vector<SegmentCursor> segments_;
  std::vector<LedgerEntry> entries_;
};

/// Writes new entries, which are sorted by key and either all marked or none. Their version is left open.
Result<Segment> WriteSegment(const Snapshot& table, std::span<const LedgerEntry> entries);

/// Merges committed segments of about the same size, so that their number grows with the logarithm of the entries.
Result<std::vector<Segment>> CompactSegments(const Snapshot& table, const std::vector<Segment>& segments);

}  // namespace lakeload
