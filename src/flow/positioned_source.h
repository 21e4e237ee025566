#pragma once

#include <atomic>

#include "flow/query_batch.h"
#include "flow/revision.h"

namespace lakeload {

/// What a source has after some position.
struct PositionedRows {
  std::shared_ptr<RowSource> rows;
  /// A JSON object that tells where they end.
  std::string position;
  /// With what the source knows: its name, the input rows and the files.
  StreamProgress progress;
  /// If set, it counts the input rows as they are read.
  std::shared_ptr<const std::atomic<int64_t>> rows_read;
  /// In place of `rows`.
  std::optional<Revision> revision;
  /// The rows are a table's change data feed.
  bool is_change_feed = false;
};

/// A source that knows how far it has come by one position, such as offsets or a version. A batch commits only on top
/// of the position that it was read from.
class PositionedSource : public FlowSource {
 public:
  Status Discover(const Snapshot& table) final;
  Result<bool> OpenBatch(const Snapshot& table, BatchScope scope) final;
  Result<std::optional<BatchOutput>> WriteBatch(const BatchTarget& target) override;
  Status CloseBatch(const Snapshot& table, const BatchResult& result) override;

 protected:
  static constexpr std::string_view kNoPosition = "{}";

  explicit PositionedSource(const FlowContext& context) : context_(context) {}

  /// Finds out how far the source reaches now.
  virtual Status Survey(const Snapshot& table) = 0;
  /// Nothing if there is nothing to commit. The position that comes with the rows may be the same again.
  virtual Result<std::optional<PositionedRows>> RowsAfter(const std::string& position, BatchScope scope) = 0;
  [[nodiscard]] virtual bool NeedsStartingPoint() const { return false; }

  /// So that a wrong query fails at once, even if there is nothing new.
  [[nodiscard]] Status CheckQuery(const std::shared_ptr<RowSource>& no_rows) const;
  /// Until the next survey, the open batch is the last.
  void EndAfterBatch() { may_have_more_ = false; }
  [[nodiscard]] const FlowContext& context() const { return context_; }

 private:
  Result<std::optional<BatchOutput>> Write(const BatchTarget& target);

  const FlowContext& context_;
  BatchScope scope_ = BatchScope::kLimited;
  bool may_have_more_ = false;
  std::optional<QueryBatch> batch_;
  // It stays good for as long as the table has this state and metadata.
  std::optional<BatchOutput> output_;
  std::pair<std::string, Metadata> written_for_;
};

}  // namespace lakeload
