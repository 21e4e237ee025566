#pragma once

#include <string_view>
#include <vector>

#include "sources/http/api_table.h"
#include "types/text/number_text.h"

namespace lakeload {

/// Above every cursor. It stands for NULL, so that such a record is in every look-back.
inline constexpr Int128 kNoCursor = kPowersOfTen[37];

/// Each read of a stream overlaps the one before. This takes its records, and leaves those that are news to the table.
class RepeatFilter {
 public:
  enum class Latest : uint8_t { kByCursor, kByArrival };

  /// `records` is empty, and must outlive it.
  explicit RepeatFilter(Records& records) : records_(records) {}

  /// `content` is equal for records that mean the same.
  Status Add(std::string_view record, std::string_view content, std::string_view key, Int128 cursor);
  Status KeepLatestOfEachKey(Latest latest);
  /// Drops the records that the position has seen, and adds to it those that a read from `floor` on will meet again.
  Status Finish(ApiPoll& poll, Int128 floor);

 private:
  struct Entry {
    Int128 cursor = 0;
    std::pair<uint64_t, uint64_t> key;
    uint64_t content = 0;
  };

  Records& records_;
  // An Entry and a flag for each record.
  std::unique_ptr<Spool> entries_ = std::make_unique<Spool>();
  std::vector<bool> drops_;
};

}  // namespace lakeload
