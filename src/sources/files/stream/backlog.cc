#include "sources/files/stream/backlog.h"

#include <algorithm>
#include <ranges>

#include "cloud/queue.h"
#include "cloud/s3_notifications.h"
#include "sources/files/stream/shared_events.h"
#include "storage/path.h"
#include "types/calendar.h"

namespace lakeload {
namespace {

constexpr int64_t kRetryMicros = 50'000;
// S3 takes about five minutes to apply a rule.
constexpr int64_t kNewRuleMicros = 10 * kMicrosPerMinute;

auto Identity(const auto& file) { return std::tuple(file.path, file.size, file.modified_micros, StampOf(file)); }

}  // namespace

Backlog::Backlog(const FlowContext& context, const LoadRequest& request, const FileStreamOptions& options, bool waits)
    : context_(context.planning),
      flow_(context.flow),
      request_(request),
      options_(options),
      waits_(waits),
      index_(request.loader, ""),
      cleaner_(context.planning, options) {}

Result<std::string> Backlog::PermitOwnQueue(const Snapshot& table) const {
  const std::string& root = request_.selection.root;
  if (!root.starts_with("s3:")) {
    return Fail("UNSUPPORTED_FEATURE.NOTIFICATION_SETUP",
                "Lakeload sets up notifications only on S3. For Azure or GCS, name a queue that exists with queueName "
                "or subscription. Without useNotifications the stream lists {}.",
                root);
  }
  TRY(context_.resolver.RequireAdministrator("set up or remove a bucket's notifications; use useManagedFileEvents"));
  return IsWithin(flow_.checkpoint, table.location()) ? Format("{} {}", table.metadata().id, flow_.name) : flow_.id;
}

Status Backlog::Start(const Snapshot& table) {
  const std::string& root = request_.selection.root;
  Clock& clock = context_.env.clock;
  QueueSettings queue = options_.queue;
  if (options_.tear_down != TearDown::kNone) {
    const std::string own = TRY(PermitOwnQueue(table));
    TRY(TearDownS3Notifications(queue, root, options_.tear_down == TearDown::kStream ? own : "", clock,
                                context_.monitor));
  }
  if (!options_.is_notified) return {};
  if (!options_.has_managed_events && queue.CountNames() == 0 && IsUrl(root) && request_.shape.query) {
    TRY(SetUpS3Notifications(queue, root, TRY(PermitOwnQueue(table)), clock, context_.monitor));
    unsure_until_micros_ = clock.NowMicros() + kNewRuleMicros;
  }
  if (options_.has_managed_events) {
    events_ = TRY(SharedFileEvents(context_, root, /*drains=*/!waits_));
  } else if (queue.CountNames() > 0) {
    events_ = TRY(QueueFileEvents(std::move(queue), root, /*drains=*/!waits_, clock, context_.monitor));
  } else if (!IsUrl(root) && waits_) {
    events_ = TRY(LocalFileEvents());
  }
  return {};
}

bool Backlog::IsListingDue() const {
  const int64_t age = context_.env.clock.NowMicros() - listed_micros_.value_or(0);
  int64_t interval = options_.backfill_micros.value_or(kMicrosPerDay);
  if (listed_micros_ < unsure_until_micros_) interval = std::min(interval, kMicrosPerMinute);
  // Only a listing shows the loaded files that are due for cleaning.
  return !events_ || needs_listing_ || generation_ != index_.generation() ||
         age >= std::max(interval, 50 * listing_micros_) ||
         (options_.clean != CleanMode::kOff && age >= kCleanHorizonMicros);
}

bool Backlog::IsWanted(const FileInfo& file, std::string_view relative) {
  if (const std::optional<int64_t> time = index_.LoadedAt(request_.keys.key_of(file.path), file)) {
    cleaner_.Note(file, relative, *time);
    // The index also knows a file that was changed and has been changed back, whose rows have to be replaced again.
    return request_.ReplacesChanged();
  }
  // A stream that waits can leave an empty file to the event or listing that shows its content. But a bucket's object
  // that may grow can have had its only event already.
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

void Backlog::DropOld(std::vector<SourceFile>& found) {
  if (!options_.most_age_micros) return;
  const int64_t earliest = newest_micros_ - *options_.most_age_micros;
  std::vector<std::string> old;
  for (const SourceFile& file : found) {
    if (file.modified_micros < earliest && passed_over_.insert(Identity(file)).second) old.push_back(file.shown);
  }
  std::erase_if(found, [&](const SourceFile& file) { return file.modified_micros < earliest; });
  NoticeFiles(context_.monitor, old, "Skipped, as they are older than maxFileAge");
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
  if (flow_.starts_over) ledger.StartOver();
  TRY(ledger.CheckKnown(LoadKind::kNewFiles));
  TRY(index_.CatchUp(ledger));
  const bool lists = IsListingDue();
  if (generation_ != index_.generation()) passed_over_.clear();
  std::vector<SourceFile> found = TRY(Find(lists ? std::nullopt : std::optional(arrivals.paths)));
  DropOld(found);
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
  int64_t count = 0;
  int64_t bytes = 0;
  while (!files_.empty() && (!is_limited || (count < options_.most_files && bytes < options_.most_bytes))) {
    const SourceFile& file = batch.emplace_back(std::move(files_.front()));
    files_.pop_front();
    bytes_ -= file.size;
    // A stream that replaces changed files also checks those that seem to be loaded. They take no place in a batch.
    if (request_.ReplacesChanged() && index_.LoadedAt(request_.keys.key_of(file.path), file)) continue;
    ++count;
    bytes += file.size;
  }
  return batch;
}

void Backlog::Forget(std::span<const SourceFile> batch) {
  for (const SourceFile& file : batch) unacknowledged_.erase(file.path);
}

void Backlog::Settle(std::span<const SourceFile> batch, const FileOutcomes& outcomes) {
  const int64_t now = context_.env.clock.NowMicros();
  for (const SourceFile& file : batch) {
    if (outcomes.unsettled.contains(file.path)) {
      if (events_) unsettled_.push_back(file.path);
      retry_micros_ = now + kRetryMicros;
      continue;
    }
    unacknowledged_.erase(file.path);
    if (outcomes.passed_over.contains(file.path)) {
      passed_over_.insert(Identity(file));
    } else {
      cleaner_.Note(file.info(), std::string_view(file.shown).substr(file.relative_start), now);
    }
  }
  // What was taken for a changed file at such a path is a new one.
  for (const std::string& path : outcomes.freed) {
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
