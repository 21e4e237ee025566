#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "sources/database/read_database.h"

namespace lakeload {

/// What a stream without keys remembers of the rows that its cursor cannot put in order: those with one value, or NULL.
struct Ties {
  int64_t count = 0;
  /// One for each row, in order, unless they were too many.
  std::vector<uint64_t> hashes;
  /// How many of the first columns the hashes cover, and a hash of their names and types.
  size_t columns = 0;
  uint64_t shape = 0;
  /// For when the rows are too many or the columns change. By a column's name and type, a hash of its value in each row
  /// or, if those are too many, only their sum.
  std::map<std::string, std::vector<uint64_t>> cells;
};

/// Such rows as the database has them now.
class TiedRows {
 public:
  static Result<TiedRows> Read(const OpenRemoteTable& opened, const std::string& condition);

  [[nodiscard]] Ties ToTies() const;
  /// Those that were not there before. Fails if there are some, or may be, but which cannot be told.
  [[nodiscard]] Result<std::vector<BatchPtr>> NotAmong(const Ties& before) const;

 private:
  [[nodiscard]] uint64_t ShapeOf(size_t columns) const;
  [[nodiscard]] uint64_t HashOf(const arrow::RecordBatch& batch, int64_t row, size_t columns) const;
  void Add(BatchPtr batch);
  [[nodiscard]] bool HasSumsOf(const Ties& before) const;
  [[nodiscard]] Result<std::vector<BatchPtr>> NotAmongCells(const Ties& before) const;

  std::string condition_;
  Schema schema_;
  int64_t count_ = 0;
  // Empty if they are too many.
  std::vector<BatchPtr> batches_;
  // Likewise. For each row, the hash of each value.
  std::vector<std::vector<uint64_t>> cells_;
  // Of those hashes, for each column.
  std::vector<uint64_t> sums_;
};

}  // namespace lakeload
