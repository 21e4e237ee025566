#include "sources/log/feed.h"

#include <algorithm>

#include "base/text.h"
#include "base/threads.h"
#include "sources/log/copy_rows.h"
#include "sources/log/what_changed.h"
#include "storage/path.h"

namespace lakeload {
namespace {

using enum FeedBatch::Kind;

// A merge may rewrite the whole table however few changes it has, so a round is not made small.
constexpr int64_t kLeastRoundBytes = 32 << 20;
constexpr int64_t kMostRoundBytes = 256 << 20;
constexpr int64_t kAcknowledgementMicros = 5'000'000;
constexpr size_t kMostCopySessions = 8;

std::string SourceText(const LogTable& table, LogMode mode) {
  constexpr std::array kModes = {"SCD type 1", "SCD type 2", "all changes"};
  return Format("{} as {}", SpellName(table.name), kModes.at(std::to_underlying(mode)));
}

std::string SelectionText(const ChangeSelection& selection, const std::string& filter, const TimeZone& zone) {
  std::vector<std::string> columns;
  columns.reserve(selection.columns.names.size());
  for (const Identifier& name : selection.columns.names) columns.push_back(ToLower(name.text));
  return Format("keys {}; {} {}; {}; {}", SpellName(selection.keys), selection.columns.is_except ? "without" : "only",
                SpellName(columns), zone.name(), filter);
}

// With the columns that the destination has from before.
TableShape ShapeAfter(const TableShape& before, TableShape now) {
  for (const auto& [name, text] : before.columns) NoteColumn(name, now);
  return now;
}

}  // namespace

LogFeed::LogFeed(const PlanContext& context, LogReader reader, Storage& storage, bool is_continuous)
    : context_(context), reader_(std::move(reader)), storage_(storage), is_continuous_(is_continuous) {}

LogFeed::~LogFeed() { AbandonRound(); }

Result<bool> LogFeed::Lock() {
  AbandonRound();
  if (log_ && !TRY(log_->IsAwaited())) return false;
  log_.reset();
  std::unique_ptr<ChangeLog> log = TRY(OpenChangeLog(context_, reader_.connection, reader_.options));
  const std::string& file = reader_.state_file;
  if (!TRY(storage_.Stat(file))) {
    TRY(storage_.CreateFolder(std::string(ParentPath(file))));
    TRY(storage_.PutIfAbsent(file, ToJson({})));
  }
  TRY(NoteReader(context_.resolver.catalog(), reader_));
  TRY(log->Lock());
  // It is gone if the reader's owner was dropped meanwhile.
  stored_spans_ = spans_ = TRY(IdleSpansFromJson(TRY(IfFound(ReadWholeFile(storage_, file))).value_or(ToJson({}))));
  log_ = std::move(log);
  return true;
}

Result<bool> LogFeed::HasNews() { return TRY(log_->End(/*is_exact=*/false)) != end_; }

Status LogFeed::Survey(std::vector<FeedTable> tables) {
  AbandonRound();
  ready_.clear();
  copy_.reset();
  goal_ = end_ = TRY(log_->End(/*is_exact=*/!is_continuous_));
  tables_.clear();
  for (FeedTable& table : tables) tables_.push_back({std::move(table)});
  for (size_t index = 0; index < tables_.size(); ++index) TRY(Blame(tables_[index], Follow(index)));
  return log_->UnfollowOthers();
}

Status LogFeed::Follow(size_t index) {
  Followed& table = tables_[index];
  const std::optional<LogPosition>& stored = table.wanted.position;
  table.done = stored.value_or(LogPosition());
  if (const auto idle = spans_.find(table.wanted.id); stored && idle != spans_.end() &&
                                                      idle->second.offset == stored->offset &&
                                                      idle->second.sequence == stored->sequence) {
    table.done.offset = idle->second.through;
    table.done.origin = idle->second.origin;
  }
  table.next = table.done;
  table.described = TRY(log_->Follow(table.wanted.name));
  // From here on, the server keeps the changes of a table that fails.
  table.is_in_log = stored && TRY(log_->OriginAt(table.done.offset)) == table.done.origin;
  TRY(Compare(table));
  if (!stored) return {};
  const bool needs_no_log = stored->shape.id != table.described.shape.id ||
                            (table.selection.mode == LogMode::kReplica && !stored->stale.empty());
  if (!table.is_in_log && !needs_no_log) {
    return Fail(
        kLogHasGap,
        "The server does not have the changes of {} since the last refresh: its slot or log was removed, or it is "
        "another server. Start the table over, with FULL.",
        SpellName(table.described.name));
  }
  if (table.next == table.done || table.wanted.is_paused) return {};
  ready_.push_back(EmptyBatch(index));
  return {};
}

// Notes in `next` what has changed about the table.
Status LogFeed::Compare(Followed& table) const {
  table.selection = TRY(CompleteSelection(table.described, table.wanted.selection));
  LogPosition& next = table.next;
  if (!table.wanted.position) return {};
  if (const std::string source = SourceText(table.described, table.selection.mode); source != next.source)
    return Fail("STREAM_SOURCE_CHANGED", "The table has so far had {}, and not {}. Start it over, with FULL.",
                next.source, source);
  if (next.stale.empty() &&
      SelectionText(table.selection, table.wanted.filter, context_.session.zone) != next.selection)
    next.stale = "its keys, columns, filter or time zone have changed";
  if (next.stale.empty()) next.stale = WhatChanged(next.shape, table.described, table.selection);
  if (next.stale.empty()) next.shape = ShapeAfter(next.shape, table.described.shape);
  return {};
}

// What is no fault of one table ends the refresh.
Status LogFeed::Blame(Followed& table, const Status& outcome) {
  if (FailedWith(outcome, ErrorKind::kUnavailable) || (!outcome && context_.monitor.cancelled)) return outcome;
  if (table.status) table.status = outcome;
  return {};
}

bool LogFeed::HasUniqueKeys(size_t table) const { return KeysOf(table) == tables_[table].described.keys; }

// A replica that is to be copied again has no use for the changes until then.
bool LogFeed::FollowsLog(const Followed& table) {
  return table.status && !table.wanted.is_paused && table.is_in_log &&
         (table.next.stale.empty() || table.selection.mode != LogMode::kReplica);
}

FeedBatch LogFeed::EmptyBatch(size_t index) const {
  const Followed& table = tables_[index];
  Schema columns = table.selection.ColumnsOf(table.described);
  columns.append_range(ChangeFields());
  return {index,
          table.next.stale.empty() ? kNewRows : kPosition,
          SourceOfBatches(std::move(columns), {}),
          std::make_shared<std::atomic<int64_t>>(),
          false,
          table.next};
}

Result<std::optional<FeedBatch>> LogFeed::Next(bool is_limited) {
  while (ready_.empty()) {
    TRY(context_.monitor.CheckCancelled());
    if (!round_) StartRound(is_limited);
    if (round_) {
      if (is_limited) enough_bytes_ = kLeastRoundBytes;
      TRY(FinishRound());
      TRY(Acknowledge(/*is_last=*/false));
      StartRound(is_limited);
    } else if (copy_) {
      const auto [index, copy] = std::exchange(copy_, std::nullopt).value();
      if (tables_[index].status) TRY(Blame(tables_[index], TakeCopy(index, copy, is_limited)));
    } else {
      const auto uncopied = std::ranges::find_if(tables_, [](const Followed& table) {
        const bool lacks_rows = !table.wanted.position || table.next.copied_through || !table.next.stale.empty();
        return lacks_rows && table.status && !table.is_copied && !table.wanted.is_paused;
      });
      if (uncopied == tables_.end())
        return Acknowledge(/*is_last=*/true).transform([] { return std::optional<FeedBatch>(); });
      TRY(Blame(*uncopied, OpenCopy(uncopied - tables_.begin())));
    }
  }
  FeedBatch batch = std::move(ready_.front());
  ready_.pop_front();
  return batch;
}

Status LogFeed::Close(const FeedBatch& batch, const Status& outcome) {
  Followed& table = tables_[batch.table];
  if (outcome) {
    table.wanted.position = table.done = batch.position;
    return {};
  }
  // The source may since have mended the value, which stays in the log for good.
  const bool has_changes = table.wanted.position && batch.position.offset != table.done.offset && !table.is_copied;
  if (!FailedWith(outcome, ErrorKind::kTypeMismatch) || table.selection.mode != LogMode::kReplica || !has_changes)
    return Blame(table, outcome);
  table.next = table.done;
  table.next.stale = "a change had a value that does not fit";
  ready_.push_back(EmptyBatch(batch.table));
  return {};
}

// Starts none if each table has come to the goal.
void LogFeed::StartRound(bool is_limited) {
  const auto spool = std::make_shared<Spool>();
  LogRead read{goal_, goal_, {}, [this, spool] { return spool->size() >= enough_bytes_; }};
  Round round;
  for (const Followed& table : tables_) {
    std::unique_ptr<TableChanges>& changes = round.changes.emplace_back();
    if (!FollowsLog(table) || table.next.offset >= goal_) continue;
    changes = std::make_unique<TableChanges>(table.described, table.selection, table.next, table.next.offset, spool,
                                             context_.session.zone);
    read.tables.push_back(changes.get());
    read.from = std::min(read.from, table.next.offset);
  }
  if (read.tables.empty()) return;
  enough_bytes_ = is_limited ? kMostRoundBytes : INT64_MAX;
  round.reached = std::async(std::launch::async, [this, read = std::move(read)] { return log_->Read(read); });
  round_ = std::move(round);
}

Status LogFeed::FinishRound() {
  Round round = std::exchange(round_, std::nullopt).value();
  const uint64_t reached = TRY(round.reached.get());
  const std::string origin = TRY(log_->OriginAt(reached));
  if (origin.empty()) return Fail(kLogHasGap, "The server's slot or log was removed while it was read.");
  for (size_t index = 0; index < tables_.size(); ++index) {
    Followed& table = tables_[index];
    const TableChanges* changes = round.changes[index].get();
    if (changes == nullptr || !FollowsLog(table) || table.next.offset >= reached) continue;
    table.next.offset = reached;
    table.next.origin = origin;
    TRY(Blame(table, TakeChanges(index, *changes)));
  }
  return {};
}

Status LogFeed::TakeChanges(size_t index, const TableChanges& changes) {
  Followed& table = tables_[index];
  const LogMode mode = table.selection.mode;
  std::shared_ptr<ChangeBlocks> blocks = changes.blocks();
  TRY(blocks->Flush());
  table.next.sequence = changes.sequence();
  if (table.next.stale.empty()) table.next.stale = changes.stale();
  if ((blocks->rows() == 0 && !changes.is_truncated()) || !FollowsLog(table)) {
    if (table.next.stale == table.done.stale) {
      table.done = table.next;
    } else {
      ready_.push_back(EmptyBatch(index));
    }
    return {};
  }
  if (!changes.unchanged().empty()) {
    const RowFinder find_rows = changes.is_truncated() ? RowFinder() : table.wanted.find_rows;
    blocks = TRY(FillUnchanged(changes, table.selection.keys, find_rows, *log_));
  }
  for (const Field& column : blocks->columns()) NoteColumn(column.name, table.next.shape);
  // Until a stale history is copied, it may have rows that the source has not.
  const bool are_new = changes.only_inserts() && HasUniqueKeys(index) && table.next.stale.empty();
  ready_.push_back({index, mode == LogMode::kEvents || are_new || KeysOf(index).empty() ? kNewRows : kChanges,
                    blocks->ToRows(), std::make_shared<std::atomic<int64_t>>(blocks->rows()), changes.is_truncated(),
                    table.next});
  return {};
}

void LogFeed::AbandonRound() {
  enough_bytes_ = 0;
  if (round_) round_->reached.wait();
  round_.reset();
}

Status LogFeed::OpenCopy(size_t index) {
  constexpr int kMostAttempts = 10;
  Followed& table = tables_[index];
  for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
    {
      TableCopy copy = TRY(log_->OpenCopy(table.described, std::min(WorkerCount(), kMostCopySessions)));
      // A snapshot does not hide what an ALTER TABLE or a TRUNCATE has done since.
      if (TRY(log_->Describe(table.wanted.name)).shape == table.described.shape) {
        // The rows that it has must first come to where the copy is.
        if (FollowsLog(table)) goal_ = std::max(goal_, copy.position);
        copy_.emplace(index, std::move(copy));
        return {};
      }
    }
    TRY(log_->End(/*is_exact=*/false));
    table.described = TRY(log_->Follow(table.wanted.name));
    TRY(Compare(table));
  }
  return Fail("CONCURRENT_QUERY", "{} is altered or truncated so often that it cannot be copied. Try again.",
              SpellName(table.described.name));
}

Status LogFeed::TakeCopy(size_t index, const TableCopy& copy, bool is_limited) {
  Followed& table = tables_[index];
  const LogMode mode = table.selection.mode;
  const bool is_again = !table.next.stale.empty();
  // Such keys are checked, over all rows.
  const bool is_all = mode != LogMode::kEvents && (is_again || !HasUniqueKeys(index));
  CopyRequest request{.change = {ChangeType::kSnapshot, std::max(table.next.sequence + 2, copy.micros), copy.micros},
                      .truncates_first = is_again && mode == LogMode::kEvents};
  if (is_again) {
    context_.monitor.Notice(Format("{} is copied again, as {}.", SpellName(table.described.name), table.next.stale));
  } else if (!is_all) {
    request.after = table.next.copied_through;
    if (is_limited) request.rows = table.wanted.copy_batch_rows;
  }
  for (const std::string& column : table.described.missing_columns) {
    if (!table.wanted.position && table.selection.Selects(column))
      context_.monitor.Notice(Format("The log lacks the generated column {} of {}, so it is left out.",
                                     QuoteName(column), SpellName(table.described.name)));
  }
  const CopiedRows copied = TRY(CopyRows(table.described, table.selection, copy, request));
  table.next = {
      SourceText(table.described, mode),
      SelectionText(table.selection, table.wanted.filter, context_.session.zone),
      copy.position,
      TRY(log_->OriginAt(copy.position)),
      request.change.sequence,
      ShapeAfter(is_all && mode == LogMode::kReplica ? TableShape() : table.next.shape, table.described.shape),
      copied.through};
  if (table.next.origin.empty()) return Fail(kLogHasGap, "The server's slot or log was removed during the copy.");
  table.is_in_log = true;
  table.is_copied = !copied.through;
  ready_.push_back({index, is_all ? kAllRows : kNewRows, copied.rows, copied.count, false, table.next});
  return {};
}

Status LogFeed::Acknowledge(bool is_last) {
  uint64_t oldest = end_;
  IdleSpans spans;
  for (const Followed& table : tables_) {
    if (table.wanted.is_unknown && table.status) {
      oldest = 0;
      if (const auto idle = spans_.find(table.wanted.id); idle != spans_.end()) spans.insert(*idle);
    }
    const std::optional<LogPosition>& stored = table.wanted.position;
    if (!stored || !table.is_in_log || (table.wanted.selection.mode == LogMode::kReplica && !stored->stale.empty()))
      continue;
    oldest = std::min(oldest, table.done.offset);
    if (table.done.offset != stored->offset)
      spans[table.wanted.id] = {stored->offset, stored->sequence, table.done.offset, table.done.origin};
  }
  spans_ = std::move(spans);
  const bool is_final = is_last && !is_continuous_;
  const int64_t now = context_.env.clock.NowMicros();
  if (!is_final && now < acknowledged_micros_ + kAcknowledgementMicros) return {};
  acknowledged_micros_ = now;
  // First, or a crash would leave the idle tables behind the server.
  if (spans_ != stored_spans_) TRY(storage_.Replace(reader_.state_file, ToJson(spans_)));
  stored_spans_ = spans_;
  return log_->Acknowledge(oldest, /*waits=*/is_final);
}

}  // namespace lakeload
