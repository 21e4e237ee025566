#pragma once

#include <set>

#include "sources/log/change_blocks.h"
#include "sources/log/selection.h"

namespace lakeload {

/// Collects what one stretch of the log has for one table.
class TableChanges {
 public:
  /// Of `position`, it takes the last sequence and how far the table is copied. The first two outlive it.
  TableChanges(const LogTable& table, const ChangeSelection& selection, const LogPosition& position, uint64_t from,
               std::shared_ptr<Spool> spool, TimeZone zone);

  [[nodiscard]] const LogTable& table() const { return table_; }
  /// Whether the table lacks the transaction at this position.
  [[nodiscard]] bool Wants(uint64_t position) const { return position >= from_; }

  /// The columns of the rows that follow, and the names of those that the log gives of an old row.
  Status SetColumns(const Schema& columns, std::span<const std::string> logged);
  Status Insert(Cells row, int64_t commit_micros);
  /// `before` may be empty if the keys are the same.
  Status Update(Cells before, Cells after, int64_t commit_micros);
  Status Delete(Cells before, int64_t commit_micros);
  Status Truncate(int64_t commit_micros);
  /// The rows have changed in a way that the log does not show. `why` completes "It is copied again, as ...".
  void Invalidate(std::string_view why);

  [[nodiscard]] const std::shared_ptr<ChangeBlocks>& blocks() const { return blocks_; }
  [[nodiscard]] int64_t sequence() const { return sequence_; }
  [[nodiscard]] const std::string& stale() const { return stale_; }
  [[nodiscard]] bool only_inserts() const { return only_inserts_; }
  /// Of a replica: the changes apply to an empty table.
  [[nodiscard]] bool is_truncated() const { return is_truncated_; }
  /// The columns that have a cell kUnchanged.
  [[nodiscard]] const std::set<std::string>& unchanged() const { return unchanged_; }

 private:
  [[nodiscard]] bool FollowsDescription(const Schema& layout) const;
  [[nodiscard]] bool IsCopied(Cells row) const;
  void CheckOldRow();
  Status Add(ChangeType type, Cells row, Cells before, int64_t commit_micros);

  const LogTable& table_;
  const ChangeSelection& selection_;
  uint64_t from_;
  int64_t sequence_;
  std::optional<int64_t> copied_through_;
  std::shared_ptr<ChangeBlocks> blocks_;
  // The selected columns, and their indices and those of the keys in the log's rows.
  Schema layout_;
  std::vector<size_t> slots_;
  std::vector<size_t> key_slots_;
  bool logs_keys_ = false;
  std::vector<std::string_view> cells_;
  std::string stale_;
  bool only_inserts_ = true;
  bool is_truncated_ = false;
  std::set<std::string> unchanged_;
};

}  // namespace lakeload
