#include "sources/log/postgresql/change_stream.h"

#include <algorithm>
#include <chrono>

#include "sources/log/postgresql/tables.h"
#include "sources/log/table_changes.h"

namespace lakeload {
namespace {

using enum PgMessage::Kind;
using namespace std::chrono_literals;

void MakeCells(std::vector<std::pair<size_t, PgCellMaker>>& makers, std::vector<std::string_view>& row) {
  if (row.empty()) return;
  for (auto& [slot, maker] : makers) {
    if (row[slot].begin() != nullptr && !IsUnchanged(row[slot])) row[slot] = maker.CellOf(row[slot]);
  }
}

}  // namespace

Result<uint64_t> PgChangeStream::Read(const LogRead& read) {
  for (auto& [id, relation] : relations_) relation.tables.reset();
  told_.clear();
  auto last_progress = std::chrono::steady_clock::now();
  while (reached_ < read.until) {
    if (begun_) {
      TRY(ReadTransaction(read));
      if (read.is_enough && read.is_enough()) break;
      continue;
    }
    TRY(Receive());
    if (message_.kind != kBegin && message_.kind != kKeepalive) continue;
    if (message_.kind == kBegin) {
      begun_ = message_.position;
      commit_micros_ = message_.commit_micros;
    } else if (const auto now = std::chrono::steady_clock::now(); message_.position != reached_) {
      last_progress = now;
    } else if (now - last_progress > 300ms) {
      // The end may lie within a record of an open transaction, of which the server has written only a part.
      TRY(server_.flush());
      last_progress = now;
    }
    reached_ = std::max(reached_, message_.position);
  }
  return std::clamp(reached_, read.from, read.until);
}

Status PgChangeStream::Acknowledge(uint64_t position) {
  acknowledged_ = std::max(acknowledged_, position);
  return session_->WriteStream(PgStatusMessage(acknowledged_));
}

// A silent server may have come to the end, or be busy with other tables' changes. Only its answer tells.
Status PgChangeStream::Receive() {
  constexpr int kQuietMillis = 20;
  while (true) {
    if (const std::optional<std::string_view> bytes = TRY(session_->ReadStream(kQuietMillis)))
      return ParsePgMessage(*bytes, message_);
    TRY(Acknowledge(0));
  }
}

Status PgChangeStream::ReadTransaction(const LogRead& read) {
  for (TRY(Receive()); message_.kind != kCommit; TRY(Receive())) {
    if (message_.kind == kRelation) {
      relations_[message_.relation_id] = {std::move(message_.relation)};
      std::erase_if(told_, [&](const auto& told) { return told.second == message_.relation_id; });
    } else if (message_.kind == kTruncate) {
      for (const uint32_t id : message_.truncated) TRY(Apply(id, read));
    } else if (message_.kind == kInsert || message_.kind == kUpdate || message_.kind == kDelete) {
      TRY(Apply(message_.relation_id, read));
    }
    described_ = message_.kind == kRelation ? std::optional(message_.relation_id) : std::nullopt;
  }
  consumed_ = std::max(consumed_, std::exchange(begun_, std::nullopt).value_or(0) + 1);
  reached_ = std::max(reached_, message_.position);
  return {};
}

Result<PgChangeStream::Relation*> PgChangeStream::RelationOf(uint32_t id, const LogRead& read) {
  const auto found = relations_.find(id);
  if (found == relations_.end()) return Fail(kDatabaseQueryFailed, "The server has sent a change of an unknown table.");
  Relation& relation = found->second;
  if (relation.tables) [[likely]]
    return &relation;
  relation = {std::move(relation.sent), read.tables};
  // The name finds the table that this one has replaced, and the oid finds it under another name.
  std::erase_if(*relation.tables, [&](const TableChanges* changes) {
    return OidOf(changes->table()) != id && changes->table().name != relation.sent.name;
  });
  for (const PgRelation::Column& sent : relation.sent.columns) {
    const RemoteColumn column = TRY(server_.describe(sent));
    if (const PgCellMaker maker(column, sent.type); !maker.keeps_texts())
      relation.before.emplace_back(relation.columns.size(), maker);
    relation.columns.push_back({sent.name, column.type});
    if (sent.is_logged) relation.logged.push_back(sent.name);
  }
  relation.after = relation.before;
  return &relation;
}

Status PgChangeStream::Apply(uint32_t id, const LogRead& read) {
  Relation& relation = *TRY(RelationOf(id, read));
  std::vector<std::string_view>& before = message_.before;
  std::vector<std::string_view>& after = message_.after;
  if (message_.kind != kTruncate) {
    const size_t width = relation.columns.size();
    if ((message_.kind != kDelete && after.size() != width) ||
        ((message_.kind == kDelete || !before.empty()) && before.size() != width))
      return Fail(kDatabaseQueryFailed, "The server has sent a row that does not have its table's columns.");
    MakeCells(relation.before, before);
    MakeCells(relation.after, after);
  }
  for (TableChanges* changes : relation.tables.value()) {
    if (!changes->Wants(begun_.value())) continue;
    if (uint32_t& told = told_[changes]; told != id) {
      TRY(changes->SetColumns(relation.columns, relation.logged));
      told = id;
    }
    // Before a partition's first change, which has its parent's id, the server describes the partition itself.
    if (described_ && described_ != id && message_.kind != kTruncate &&
        !changes->table().shape.partitions.contains(std::to_string(*described_)))
      changes->Invalidate("its partitions have changed");
    switch (message_.kind) {
      case kInsert: TRY(changes->Insert(after, commit_micros_)); break;
      case kUpdate: TRY(changes->Update(before, after, commit_micros_)); break;
      case kDelete: TRY(changes->Delete(before, commit_micros_)); break;
      default: TRY(changes->Truncate(commit_micros_));
    }
  }
  return {};
}

}  // namespace lakeload
