#include "sources/files/stream/backlog.h"

#include <algorithm>
#include <ranges>

#include "cloud/queue.h"
#include "sources/files/stream/shared_events.h"
#include "storage/path.h"
#include "types/calendar.h"

namespace lakeload {
namespace {

constexpr int64_t kRetryMicros = 50'000;

auto Identity(const auto& file) { return std::tuple(file.path, file.size, file.modified_micros, StampOf(file)); }

}  // namespace

Backlog::Backlog(const PlanContext& context, const LoadRequest& request, const FileStreamOptions& options, bool waits)
    : context_(context),
      request_(request),
      options_(options),
      waits_(waits),
      index_(request.loader, ""),
      cleaner_(context, options) {}

Status Backlog::Start() {
  if (!options_.is_notified) return {};
  const std::string& root = request_.selection.root;
  if (options_.has_managed_events) {
    events_ = TRY(SharedFileEvents(context_, root, /*drains=*/!waits_));
  } else if (options_.queue.CountNames() > 0) {
    events_ = TRY(QueueFileEvents(options_.queue, root, /*drains=*/!waits_, context_.env.clock, context_.monitor));
  } else if (!IsUrl(root)) {
    if (waits_) events_ = TRY(LocalFileEvents());
  } else if (request_.shape.query) {
    return Fail("UNSUPPORTED_FEATURE.NOTIFICATION_SETUP",
                "Lakeload creates no cloud resources, so useNotifications needs a queue that exists: name it with "
                "queueUrl, queueName or subscription. Without useNotifications the stream lists {}.",
                root);
  }
  return {};
}

bool Backlog::IsListingDue() const {
  const int64_t age = context_.env.clock.NowMicros() - listed_micros_.value_or(0);
  // Only a listing shows the loaded files that are due for cleaning.
  return !events_ || needs_listing_ || generation_ != index_.generation() ||
         age >= std::max(options_.backfill_micros.value_or(kMicrosPerDay), 50 * listing_micros_) ||
         (options_.clean != CleanMode::kOff && age >= kCleanHorizonMicros);
}

bool Backlog::IsWanted(const FileInfo& file, std::string_view relative) {
  if (const std::optional<int64_t> time = index_.LoadedAt(request_.keys.key_of(file.path), file)) {
    cleaner_.Note(file, relative, *time);
    // The index would take a file that was changed back for loaded.
    return request_.ReplacesChanged();
  }
  // An empty file is not begun yet, and the event or listing that shows its content will bring it. But the one
  // event of a copy may come at its start.
  return (file.size > 0 || file.may_grow || !waits_) &&
         (passed_over_.empty() || !passed_over_.contains(Identity(file)));
}

Result<std::vector<SourceFile>> Backlog::Find(std::optional<std::vector<std::string>> arrivals) {
  SourceSelection selection = request_.selection;
  selection.arrivals = std::move(arrivals);
  selection.is_wanted = [this](const FileInfo& file, std::string_view relative) { return IsWanted(file, relative); };
  if (events_) selection.on_folder = [this](const std::string& folder) { return events_->Watch(folder); };
  // What there is to say about the selection is said once.
  Monitor silent;
  const Monitor& monitor = listed_micros_ ? silent : context_.monitor;
  Result<std::vector<SourceFile>> found =
      lakeload::Discover(context_.env.storage, selection, request_.shape.options, monitor);
  needs_listing_ = !found;
  // In a bucket, a folder goes with its last file.
  const bool was_emptied = newest_micros_ > 0 && IsUrl(selection.root);
  if (!found && was_emptied && found.error().kind == ErrorKind::kPathNotFound) return std::vector<SourceFile>();
  if (found || !waits_ || found.error().kind != ErrorKind::kPathNotFound) return found;
  monitor.Notice(found.error().message + " The stream waits for it.");
  return std::vector<SourceFile>();
}

Status Backlog::DropKnown(const Ledger& ledger, std::vector<SourceFile>& found) {
  const auto may_be_known = [&](const SourceFile& file) { return index_.MayHold(request_.keys.key_of(file.path)); };
  const std::vector<SourceFile> suspects = std::ranges::to<std::vector>(found | std::views::filter(may_be_known));
  // Whether a file has only grown is for its batch to find out.
  LoadRequest request = request_;
  if (request.on_change == OnChange::kAppend) request.on_change = OnChange::kSkip;
  const auto may_have_grown = [&](const KnownFile& file) {
    return request_.on_change == OnChange::kAppend && file.file->size > file.entry->size;
  };
  const auto is_passed_over = [&](const KnownFile& file) {
    return file.state == FileState::kChanged && !request.Takes(file) && !file.HasMoved() && !may_have_grown(file);
  };
  std::vector<KnownFile> known = TRY(Recognize(context_.env, ledger, suspects, request, &index_));
  // A file that seems changed may have taken the name of one that is among the others, as when a log rotates.
  if (suspects.size() < found.size() && std::ranges::any_of(known, is_passed_over))
    known = TRY(Recognize(context_.env, ledger, found, request, &index_));
  TRY(CheckOwnHistory(request, known));
  std::vector<std::string> changed;
  bool has_longer_file = false;
  std::unordered_set<std::string> loaded;
  for (const KnownFile& file : known) {
    if (file.state == FileState::kLoaded && !request.Takes(file)) loaded.insert(file.file->path);
    if (!is_passed_over(file)) continue;
    passed_over_.insert(Identity(*file.file));
    changed.push_back(file.file->shown);
    has_longer_file |= file.file->size > file.entry->size;
  }
  std::vector<std::string> old;
  const int64_t earliest = options_.most_age_micros ? newest_micros_ - *options_.most_age_micros : INT64_MIN;
  for (const SourceFile& file : found) {
    if (file.modified_micros < earliest && passed_over_.insert(Identity(file)).second) old.push_back(file.shown);
  }
  if (!changed.empty() || !old.empty() || !loaded.empty()) {
    std::erase_if(found, [&](const SourceFile& file) {
      return loaded.contains(file.path) || passed_over_.contains(Identity(file));
    });
  }
  NoticeFiles(context_.monitor, changed, ChangedFilesNotice(request_, has_longer_file));
  NoticeFiles(context_.monitor, old, "Skipped, as they are older than maxFileAge");
  return {};
}

void Backlog::TrackUnacknowledged(std::span<const std::string> arrivals, bool has_listed,
                                  std::span<const SourceFile> found) {
  const auto is_found = [&](const std::string& path) {
    return std::ranges::binary_search(found, path, {}, &SourceFile::path);
  };
  if (has_listed) std::erase_if(unacknowledged_, std::not_fn(is_found));
  for (const std::string& path : arrivals) {
    if (is_found(path)) {
      unacknowledged_.insert(path);
    } else {
      unacknowledged_.erase(path);
    }
  }
}

Status Backlog::Discover(const Snapshot& table, int64_t newest_micros) {
  newest_micros_ = newest_micros;
  Arrivals arrivals = events_ ? TRY(events_->Take()) : Arrivals();
  needs_listing_ |= arrivals.is_incomplete;
  const int64_t now = context_.env.clock.NowMicros();
  if (now >= retry_micros_) arrivals.paths.append_range(std::exchange(unsettled_, {}));
  if (arrivals.paths.empty() && !IsListingDue()) return {};
  Ledger ledger = TRY(Ledger::Open(table));
  if (request_.starts_over) ledger.StartOver();
  TRY(ledger.CheckKnown(LoadKind::kNewFiles));
  TRY(index_.CatchUp(ledger));
  const bool lists = IsListingDue();
  if (generation_ != index_.generation()) passed_over_.clear();
  std::vector<SourceFile> found = TRY(Find(lists ? std::nullopt : std::optional(arrivals.paths)));
  TRY(DropKnown(ledger, found));
  TrackUnacknowledged(arrivals.paths, lists, found);
  if (lists) {
    listed_micros_ = context_.env.clock.NowMicros();
    listing_micros_ = *listed_micros_ - now;
    generation_ = index_.generation();
    files_.clear();
  }
  // `found` is sorted by path.
  std::erase_if(files_, [&](const SourceFile& file) {
    return std::ranges::binary_search(found, file.path, {}, &SourceFile::path);
  });
  std::ranges::stable_sort(found, {}, &SourceFile::modified_micros);
  files_.append_range(found | std::views::as_rvalue);
  bytes_ = 0;
  for (const SourceFile& file : files_) bytes_ += file.size;
  return {};
}

std::vector<SourceFile> Backlog::Take(bool is_limited) {
  std::vector<SourceFile> batch;
  const int64_t before = bytes_;
  while (!files_.empty() &&
         (!is_limited || (std::ssize(batch) < options_.most_files && before - bytes_ < options_.most_bytes))) {
    bytes_ -= batch.emplace_back(std::move(files_.front())).size;
    files_.pop_front();
  }
  return batch;
}

void Backlog::Forget(std::span<const SourceFile> batch) {
  for (const SourceFile& file : batch) unacknowledged_.erase(file.path);
}

void Backlog::Settle(std::span<const SourceFile> batch, const LoadResult& result) {
  const int64_t now = context_.env.clock.NowMicros();
  for (const SourceFile& file : batch) {
    if (result.unsettled.contains(file.path)) {
      if (events_) unsettled_.push_back(file.path);
      retry_micros_ = now + kRetryMicros;
      continue;
    }
    unacknowledged_.erase(file.path);
    if (result.passed_over.contains(file.path)) {
      passed_over_.insert(Identity(file));
    } else {
      cleaner_.Note(file.info(), std::string_view(file.shown).substr(file.relative_start), now);
    }
  }
  // What was taken for a changed file at such a path is a new one.
  for (const std::string& path : result.freed) {
    const auto first = passed_over_.lower_bound({path, 0, INT64_MIN, 0});
    const auto end = passed_over_.lower_bound({path + '\0', 0, INT64_MIN, 0});
    if (first != end && events_) unsettled_.push_back(path);
    passed_over_.erase(first, end);
  }
}

Status Backlog::Clean(const Snapshot& table) {
  if (events_) TRY(events_->Acknowledge([&](const std::string& path) { return unacknowledged_.contains(path); }));
  if (!cleaner_.is_due()) return {};
  TRY(index_.CatchUp(TRY(Ledger::Open(TRY(table.Refresh())))));
  return cleaner_.Clean([&](const FileInfo& file) {
    return index_.LoadedAt(request_.keys.key_of(file.path), file).value_or(INT64_MAX) < INT64_MAX;
  });
}

}  // namespace lakeload
