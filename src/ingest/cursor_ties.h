#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "plan/read_database.h"

namespace lakeload {

/// What a stream without keys remembers of the rows that its cursor cannot put in order: those with one value, or NULL.
struct Ties {
  int64_t count = 0;
  /// One for each row, in order, unless they were too many.
  std::vector<uint64_t> hashes;
  /// How many of the first columns the hashes cover, and a hash of their names and types.
  size_t columns = 0;
  uint64_t shape = 0;
};

/// Such rows as the database has them now.
class TiedRows {
 public:
  static Result<TiedRows> Read(const OpenRemoteTable& opened, const std::string& condition);

  [[nodiscard]] Ties ToTies() const;
  /// Those that were not there before. Fails if there are some, but which cannot be told.
  [[nodiscard]] Result<std::vector<BatchPtr>> NotAmong(const Ties& before) const;

 private:
  [[nodiscard]] uint64_t ShapeOf(size_t columns) const;
  [[nodiscard]] uint64_t HashOf(const arrow::RecordBatch& batch, int64_t row, size_t columns) const;

  std::string condition_;
  Schema schema_;
  int64_t count_ = 0;
  // Empty if they are too many.
  std::vector<BatchPtr> batches_;
};

}  // namespace lakeload
