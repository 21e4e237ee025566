#pragma once

#include <deque>
#include <memory>
#include <set>
#include <unordered_set>

#include "ledger/load_index.h"
#include "sources/files/file_batch.h"
#include "sources/files/stream/clean_source.h"
#include "sources/files/stream/stream_options.h"
#include "storage/file_events.h"

namespace lakeload {

/// The files that a stream has found and not loaded yet, oldest first.
class Backlog {
 public:
  /// The arguments must outlive it. A stream that `waits` takes a missing folder for an empty one.
  Backlog(const FlowContext& context, const LoadRequest& request, const FileStreamOptions& options, bool waits);

  Status Start(const Snapshot& table);
  /// Adds what has arrived. `newest_micros` is the time of the newest file that the stream has loaded.
  Status Discover(const Snapshot& table, int64_t newest_micros);
  Status Wait(int64_t micros) { return events_->Wait(micros); }
  [[nodiscard]] bool is_notified() const { return events_ && !needs_listing_; }

  /// Takes the next batch out of the backlog.
  std::vector<SourceFile> Take(bool is_limited);
  /// Tells what became of it.
  void Settle(std::span<const SourceFile> batch, const FileOutcomes& outcomes);
  /// The same for one that was only marked.
  void Forget(std::span<const SourceFile> batch);
  /// Acknowledges the events that have been dealt with, and deletes or moves the loaded files whose time has come. Not
  /// to be called while a batch is out.
  Status Clean(const Snapshot& table);

  [[nodiscard]] const std::deque<SourceFile>& files() const { return files_; }
  [[nodiscard]] int64_t bytes() const { return bytes_; }
  LoadIndex& index() { return index_; }

 private:
  [[nodiscard]] bool IsListingDue() const;
  bool IsWanted(const FileInfo& file, std::string_view relative);
  /// Gives the name by which the stream finds its own queue again, also after a full refresh.
  [[nodiscard]] Result<std::string> PermitOwnQueue(const Snapshot& table) const;
  Result<std::vector<SourceFile>> Find(std::optional<std::vector<std::string>> arrivals);
  void TrackUnacknowledged(std::span<const std::string> arrivals, bool has_listed, std::span<const SourceFile> found);
  void DropOld(std::vector<SourceFile>& found);

  const PlanContext& context_;
  const Flow& flow_;
  const LoadRequest& request_;
  const FileStreamOptions& options_;
  bool waits_;
  LoadIndex index_;
  SourceCleaner cleaner_;
  std::unique_ptr<FileEvents> events_;
  std::deque<SourceFile> files_;
  int64_t bytes_ = 0;
  int64_t newest_micros_ = 0;

  bool needs_listing_ = true;
  std::optional<int64_t> listed_micros_;
  // How long that took. Listings that only back up events get no more than 2% of the time.
  int64_t listing_micros_ = 0;
  // Until then, a new rule of the bucket may not be in effect.
  int64_t unsure_until_micros_ = 0;
  int64_t generation_ = 0;
  // Files that were still being written, which no event may tell of again.
  std::vector<std::string> unsettled_;
  int64_t retry_micros_ = 0;
  // The paths that events have told of, and that are neither loaded nor known to be unwanted.
  std::unordered_set<std::string> unacknowledged_;
  // Files that this run passes over for as long as they stay the same, and has told of once.
  std::set<std::tuple<std::string, int64_t, int64_t, uint64_t>> passed_over_;
};

}  // namespace lakeload
