#pragma once

#include <mutex>
#include <vector>

#include "sources/kinesis/client.h"
#include "storage/spool.h"

namespace lakeload {

/// The records of one batch. Only reading a shard tells where a batch ends, and its query may run twice.
/// Thread-safe.
class FetchedPages {
 public:
  Status Add(const ShardPlace& shard, const KinesisRecords& records);

  /// Each call of Add has made a page. No call may follow these.
  [[nodiscard]] size_t size() const { return pages_.size(); }
  [[nodiscard]] int64_t records() const { return records_; }
  [[nodiscard]] const ShardPlace& ShardOf(size_t page) const { return pages_[page].shard; }
  Result<KinesisRecords> Read(size_t page);

 private:
  struct Page {
    ShardPlace shard;
    int64_t offset = 0;
    size_t size = 0;
  };

  std::mutex mutex_;
  Spool spool_;
  std::vector<Page> pages_;
  int64_t records_ = 0;
};

}  // namespace lakeload
