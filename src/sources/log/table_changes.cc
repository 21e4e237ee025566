#include "sources/log/table_changes.h"

#include <algorithm>
#include <charconv>

#include "base/text.h"

namespace lakeload {

TableChanges::TableChanges(const LogTable& table, const ChangeSelection& selection, const LogPosition& position,
                           uint64_t from, std::shared_ptr<Spool> spool, TimeZone zone)
    : table_(table),
      selection_(selection),
      from_(from),
      sequence_(position.sequence),
      copied_through_(position.copied_through),
      blocks_(std::make_shared<ChangeBlocks>(std::move(spool), selection.ColumnsOf(table), std::move(zone))) {}

// The table is described after its changes have happened. Columns may have come since, or gone. But if both, one may
// have been renamed and named back, which the description does not show.
bool TableChanges::FollowsDescription(const Schema& layout) const {
  const Schema described = selection_.ColumnsOf(table_);
  std::vector<size_t> slots;
  for (const Field& column : layout) {
    const std::optional<size_t> slot = FindField(described, column.name);
    if (slot && described[*slot].type != column.type) return false;
    if (slot) slots.push_back(*slot);
  }
  return std::ranges::is_sorted(slots) && (slots.size() == layout.size() || slots.size() == described.size());
}

Status TableChanges::SetColumns(const Schema& columns, std::span<const std::string> logged) {
  layout_.clear();
  slots_.clear();
  key_slots_.clear();
  for (size_t slot = 0; slot < columns.size(); ++slot) {
    if (!selection_.Selects(columns[slot].name)) continue;
    layout_.push_back(columns[slot]);
    slots_.push_back(slot);
  }
  logs_keys_ = true;
  for (const std::string& key : selection_.keys) {
    if (const std::optional<size_t> slot = FindField(columns, key)) key_slots_.push_back(*slot);
    logs_keys_ &= std::ranges::contains(logged, key);
  }
  if (!FollowsDescription(layout_) || key_slots_.size() < selection_.keys.size())
    Invalidate("its columns have changed");
  return blocks_->SetLayout(layout_);
}

Status TableChanges::Insert(Cells row, int64_t commit_micros) {
  return Add(ChangeType::kInsert, row, {}, commit_micros);
}

Status TableChanges::Update(Cells before, Cells after, int64_t commit_micros) {
  CheckOldRow();
  const auto is_kept = [&](size_t slot) { return IsUnchanged(after[slot]) || before[slot] == after[slot]; };
  if (before.empty() || (!key_slots_.empty() && std::ranges::all_of(key_slots_, is_kept)))
    return Add(ChangeType::kUpdate, after, before, commit_micros);
  TRY(Add(ChangeType::kDelete, before, {}, commit_micros));
  return Add(IsCopied(before) ? ChangeType::kMove : ChangeType::kInsert, after, before, commit_micros);
}

Status TableChanges::Delete(Cells before, int64_t commit_micros) {
  CheckOldRow();
  return Add(ChangeType::kDelete, before, {}, commit_micros);
}

Status TableChanges::Truncate(int64_t commit_micros) {
  switch (selection_.mode) {
    case LogMode::kReplica:
      blocks_->Clear();
      is_truncated_ = only_inserts_ = true;
      return {};
    case LogMode::kHistory: Invalidate("it was truncated"); return {};
    case LogMode::kEvents: break;
  }
  sequence_ = std::max(sequence_ + 1, commit_micros);
  cells_.assign(slots_.size(), {});
  return blocks_->Add({ChangeType::kTruncate, sequence_, commit_micros}, cells_);
}

void TableChanges::Invalidate(std::string_view why) {
  if (stale_.empty()) stale_ = why;
}

void TableChanges::CheckOldRow() {
  if (!logs_keys_) Invalidate("the log has lacked the keys of a row that changed");
  if (selection_.keys.empty() && selection_.mode == LogMode::kReplica)
    Invalidate("a row has changed, and it has no keys to find that by");
}

// The rest of the copy will have the other rows as they are by then.
bool TableChanges::IsCopied(Cells row) const {
  if (!copied_through_ || key_slots_.empty()) return true;
  int64_t key = 0;
  std::from_chars(row[key_slots_[0]].begin(), row[key_slots_[0]].end(), key);
  return key <= *copied_through_;
}

Status TableChanges::Add(ChangeType type, Cells row, Cells before, int64_t commit_micros) {
  const bool lacks_keys = key_slots_.size() < selection_.keys.size();
  if (selection_.mode == LogMode::kReplica ? !stale_.empty() : selection_.mode == LogMode::kHistory && lacks_keys)
    return {};
  if (!IsCopied(row)) return {};
  cells_.clear();
  for (const size_t slot : slots_) {
    std::string_view& cell = cells_.emplace_back(row[slot]);
    if (!IsUnchanged(cell)) [[likely]]
      continue;
    // Such a value is never NULL, so an old row that has NULL there does not tell it.
    if (!before.empty() && before[slot].begin() != nullptr) cell = before[slot];
    if (IsUnchanged(cell)) unchanged_.insert(layout_[cells_.size() - 1].name);
  }
  only_inserts_ &= type == ChangeType::kInsert;
  sequence_ = std::max(sequence_ + 1, commit_micros);
  return blocks_->Add({type, sequence_, commit_micros}, cells_);
}

}  // namespace lakeload
