#pragma once

#include <optional>
#include <string>
#include <vector>

#include "flow/query_batch.h"

namespace lakeload {

/// Makes a stream's batch replace the table's rows that have the same keys. The references outlive it.
class Upsert {
 public:
  /// No two of `source`'s rows have the same keys.
  Upsert(const FlowContext& context, const BoundBatch& batch, const RowSource& source,
         const std::vector<std::string>& keys);

  /// The batch's query. It fails where it gives a key twice.
  [[nodiscard]] Result<BoundQuery> CheckedQuery() const;
  /// Turns changes that would append those rows into ones that merge them, with new files in `output`. A row that the
  /// table has already is left as it is.
  Status Merge(const Snapshot& table, Changes& changes, std::optional<NewFiles>& output) const;

 private:
  void Survey(const PlanNode& node);
  [[nodiscard]] bool PassesThrough(const std::string& key) const;
  [[nodiscard]] bool ComesFromRows(ColumnId column) const;
  [[nodiscard]] std::string MergeText() const;

  const FlowContext& context_;
  const BoundBatch& batch_;
  const RowSource& source_;
  const std::vector<std::string>& keys_;
  Schema columns_;

  std::map<ColumnId, const TypedExpr*> computed_;
  std::vector<ColumnId> scanned_;
  bool may_repeat_rows_ = false;
};

}  // namespace lakeload
