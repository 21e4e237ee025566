#pragma once

#include "commands/ingestion/destination.h"
#include "sources/log/feed.h"

namespace lakeload {

/// A pipeline's table that follows a database's log. It is a streaming table without a flow of its own, as the
/// pipeline's one reader serves all such tables.
class LogDestination {
 public:
  /// The arguments outlive it, and the context is the pipeline's own. With `is_full`, its first batch starts it over.
  LogDestination(const CommandContext& context, const IngestionPipeline& pipeline, const IngestedTable& table,
                 FlowCounts& counts, bool is_full)
      : context_(context), pipeline_(pipeline), table_(table), counts_(counts), is_full_(is_full) {}

  /// Reads how far it has come. A table that does not exist is created only by its first batch.
  Result<FeedTable> Open();
  Status Commit(const LogFeed& feed, const FeedBatch& batch);

 private:
  Status FindRows(const Schema& columns, std::shared_ptr<const KeySet> wanted,
                  const std::function<Status(BatchPtr)>& consume) const;
  [[nodiscard]] std::string FlowText(const LogFeed& feed, const FeedBatch& batch) const;
  Result<Flow> FlowOf(const LogFeed& feed, const FeedBatch& batch);
  Status Run(Engine& engine, const Flow& flow, const FeedBatch& batch) const;

  const CommandContext& context_;
  const IngestionPipeline& pipeline_;
  const IngestedTable& table_;
  FlowCounts& counts_;
  bool is_full_;
  std::optional<OpenedTable> opened_;
  std::optional<LogPosition> position_;
};

}  // namespace lakeload
