#include "ingest/cursor_ties.h"

#include <arrow/record_batch.h>

#include <algorithm>
#include <set>

#include "base/block_hash.h"
#include "types/keep_rows.h"
#include "types/value_text.h"

namespace lakeload {
namespace {

// Their hashes are stored with each commit.
constexpr int64_t kMostRows = 4096;

}  // namespace

Result<TiedRows> TiedRows::Read(const OpenRemoteTable& opened, const std::string& condition) {
  const std::string from = Format("{} WHERE {}", opened.table.name, condition);
  TiedRows rows;
  rows.condition_ = condition;
  rows.schema_ = opened.table.ToSchema();
  rows.count_ = TRY(opened.database->Count(from));
  if (rows.count_ == 0 || rows.count_ > kMostRows) return rows;
  const StreamPtr stream = TRY(opened.database->Read(opened.table.columns, from));
  while (BatchPtr batch = TRY(stream->Next())) rows.batches_.push_back(std::move(batch));
  return rows;
}

uint64_t TiedRows::ShapeOf(size_t columns) const {
  std::string text;
  for (const Field& column : std::span(schema_).first(columns))
    text += Format("{} {},", column.name, column.type.ToSql());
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
  return ties;
}

Result<std::vector<BatchPtr>> TiedRows::NotAmong(const Ties& before) const {
  const bool is_comparable = before.count == 0 || (!before.hashes.empty() && before.columns <= schema_.size() &&
                                                   before.shape == ShapeOf(before.columns));
  std::vector<BatchPtr> added;
  if (!is_comparable || count_ > kMostRows) {
    if (count_ <= before.count) return added;
    return Fail(
        "DATABASE_CURSOR_AMBIGUOUS",
        "The database has {} new rows with {}, and they cannot be told from the loaded ones, as there are over {} "
        "such rows or the columns have changed. Add primaryKeys to the query, which loads them.",
        count_ - before.count, condition_, kMostRows);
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
