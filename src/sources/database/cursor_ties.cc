#include "sources/database/cursor_ties.h"

#include <arrow/record_batch.h>

#include <algorithm>
#include <functional>
#include <set>

#include "base/block_hash.h"
#include "types/keep_rows.h"
#include "types/text/value_text.h"

namespace lakeload {
namespace {

// Their hashes are stored with each commit.
constexpr int64_t kMostRows = 4096;
constexpr size_t kMostCells = 4096;

std::string KeyOf(const Field& column) { return Format("{} {}", column.name, column.type.ToSql()); }

}  // namespace

Result<TiedRows> TiedRows::Read(const OpenRemoteTable& opened, const std::string& condition) {
  const std::string from = Format("{} WHERE {}", opened.table.name, condition);
  TiedRows rows;
  rows.condition_ = condition;
  rows.schema_ = opened.table.ToSchema();
  rows.sums_.resize(rows.schema_.size());
  const StreamPtr stream = TRY(opened.database->Read(opened.table.columns, from));
  while (BatchPtr batch = TRY(stream->Next())) rows.Add(std::move(batch));
  return rows;
}

void TiedRows::Add(BatchPtr batch) {
  const size_t first = cells_.size();
  cells_.resize(first + static_cast<size_t>(batch->num_rows()), std::vector<uint64_t>(schema_.size()));
  std::string text;
  for (size_t i = 0; i < schema_.size(); ++i) {
    const ArrayPtr values = batch->column(static_cast<int>(i));
    for (int64_t row = 0; row < batch->num_rows(); ++row) {
      text.clear();
      AppendValueJson(ValueAt(*values, row), schema_[i].type, {}, text);
      sums_[i] += cells_[first + row][i] = HashBlock(text);
    }
  }
  count_ += batch->num_rows();
  batches_.push_back(std::move(batch));
  if (count_ <= kMostRows) return;
  batches_.clear();
  cells_.clear();
}

uint64_t TiedRows::ShapeOf(size_t columns) const {
  std::string text;
  for (const Field& column : std::span(schema_).first(columns)) text += KeyOf(column) + ',';
  return HashBlock(text);
}

uint64_t TiedRows::HashOf(const arrow::RecordBatch& batch, int64_t row, size_t columns) const {
  std::string text;
  for (size_t i = 0; i < columns; ++i) {
    AppendValueJson(ValueAt(*batch.column(static_cast<int>(i)), row), schema_[i].type, {}, text);
    text += ',';
  }
  return HashBlock(text);
}

Ties TiedRows::ToTies() const {
  Ties ties{count_, {}, schema_.size(), ShapeOf(schema_.size())};
  for (const BatchPtr& batch : batches_) {
    for (int64_t row = 0; row < batch->num_rows(); ++row) ties.hashes.push_back(HashOf(*batch, row, ties.columns));
  }
  std::ranges::sort(ties.hashes);
  if (count_ == 0) return ties;
  // The database gives the rows in any order, and the same rows must give the same position.
  std::vector<std::vector<uint64_t>> rows = cells_;
  std::ranges::sort(rows);
  if (rows.empty() || rows.size() * schema_.size() > kMostCells) rows = {sums_};
  for (size_t i = 0; i < schema_.size(); ++i) {
    std::vector<uint64_t>& cells = ties.cells[KeyOf(schema_[i])];
    for (const std::vector<uint64_t>& row : rows) cells.push_back(row[i]);
  }
  return ties;
}

// In the columns that are still as they were.
bool TiedRows::HasSumsOf(const Ties& before) const {
  for (size_t i = 0; i < schema_.size(); ++i) {
    const auto cells = before.cells.find(KeyOf(schema_[i]));
    if (cells != before.cells.end() && std::ranges::fold_left(cells->second, uint64_t{0}, std::plus()) != sums_[i])
      return false;
  }
  return true;
}

// Compares the rows in the columns that are still as they were.
Result<std::vector<BatchPtr>> TiedRows::NotAmongCells(const Ties& before) const {
  std::vector<std::vector<uint64_t>> earlier(static_cast<size_t>(before.count));
  std::vector<std::vector<uint64_t>> present(cells_.size());
  for (size_t i = 0; i < schema_.size(); ++i) {
    const auto cells = before.cells.find(KeyOf(schema_[i]));
    if (cells == before.cells.end()) continue;
    for (size_t row = 0; row < earlier.size(); ++row) earlier[row].push_back(cells->second.at(row));
    for (size_t row = 0; row < present.size(); ++row) present[row].push_back(cells_[row][i]);
  }
  std::multiset<std::vector<uint64_t>> seen(earlier.begin(), earlier.end());
  std::vector<BatchPtr> added;
  auto first = present.begin();
  for (const BatchPtr& batch : batches_) {
    BatchPtr unseen = TRY(KeepRows(batch, [&](int64_t row) { return seen.extract(first[row]).empty(); }));
    if (unseen->num_rows() > 0) added.push_back(std::move(unseen));
    first += batch->num_rows();
  }
  return added;
}

Result<std::vector<BatchPtr>> TiedRows::NotAmong(const Ties& before) const {
  const bool has_same_columns = before.count == 0 || (!before.hashes.empty() && before.columns <= schema_.size() &&
                                                      before.shape == ShapeOf(before.columns));
  std::vector<BatchPtr> added;
  if (count_ == 0) return added;
  if (!has_same_columns || count_ > kMostRows) {
    if (count_ <= kMostRows && !before.cells.empty() && std::ssize(before.cells.begin()->second) == before.count)
      return NotAmongCells(before);
    // Of that many rows, release 0.1 kept only their number.
    const bool has_only_count = before.cells.empty() && before.count > kMostRows;
    if (has_only_count ? count_ <= before.count : count_ == before.count && !before.cells.empty() && HasSumsOf(before))
      return added;
    return Fail(
        "DATABASE_CURSOR_AMBIGUOUS",
        "The database's rows with {} have changed, and new ones cannot be told from the loaded ones, as there are "
        "over {} such rows or the columns have changed too. Add primaryKeys to the query, which loads them.",
        condition_, kMostRows);
  }
  std::multiset<uint64_t> seen(before.hashes.begin(), before.hashes.end());
  const size_t columns = before.count == 0 ? 0 : before.columns;
  for (const BatchPtr& batch : batches_) {
    BatchPtr unseen =
        TRY(KeepRows(batch, [&](int64_t row) { return seen.extract(HashOf(*batch, row, columns)).empty(); }));
    if (unseen->num_rows() > 0) added.push_back(std::move(unseen));
  }
  return added;
}

}  // namespace lakeload
