#pragma once

#include <list>

#include "flow/query_batch.h"
#include "plan/plan_builder.h"
#include "plan/table_source.h"
#include "query/rewrite.h"

namespace lakeload {

/// What one attempt at a batch keeps in the table's folder beside its rows: named sets of Parquet files that commit
/// with them, files that only pass rows from one query to the next, and rejects. It owns them for the transaction.
class SinkState {
 public:
  /// Writes one set of files.
  class Writer {
   public:
    Status Write(BatchPtr batch);

   private:
    friend class SinkState;
    TableTarget target_;
    std::unique_ptr<TableWriter> writer_;
  };

  /// The arguments must outlive each call. The state goes into the batch.
  SinkState(const FlowContext& context, const BatchTarget& target, BatchOutput& batch)
      : context_(context),
        planning_(context.BatchPlanning()),
        target_(target),
        batch_(batch),
        owned_(target.transaction) {}

  [[nodiscard]] const FlowContext& context() const { return context_; }
  [[nodiscard]] const PlanContext& planning() const { return planning_; }
  [[nodiscard]] const BatchTarget& target() const { return target_; }

  /// As the table has them.
  [[nodiscard]] std::vector<AddFile> FilesOf(const std::string& name) const;
  /// Of any such files, or of staged rows. Columns that they lack are NULL. With `positions`, as in TableSource.
  [[nodiscard]] Result<BoundQuery> Scan(const Schema& schema, std::vector<AddFile> files, bool positions = false) const;
  /// Tells a scan of files that only rows are needed whose column `slot` has a value of the first column of `keys`.
  Status RestrictToKeys(TableSource& source, size_t slot, const BoundQuery& keys) const;
  /// The same for what Scan has given, and its first column.
  Result<const TableSource*> RestrictToKeys(const BoundQuery& scan, const BoundQuery& keys) const;

  Result<Writer*> NewWriter(const Schema& schema);
  Result<std::vector<AddFile>> Close(Writer& writer);
  Result<std::vector<AddFile>> Write(const BoundQuery& rows);
  /// For rows of the table itself.
  Result<NewFiles*> NewTableFiles(const Metadata& metadata);
  QueryBatch& query_batch() { return query_batch_; }

  /// Makes these the files of that name. Others that were written are deleted in the end.
  void Keep(const std::string& name, std::vector<AddFile> files);
  /// The same, where small files are merged first if they are many. `shrink` may leave out rows that no longer matter.
  Status KeepCompacted(const std::string& name, const Schema& schema, std::vector<AddFile> files,
                       const std::function<void(PlanBuilder&, const BoundQuery&)>& shrink);
  /// Fails if an earlier batch has stored another `shape` under this key, and so state that does not fit.
  Status CheckShape(const std::string& key, const std::string& shape, std::string_view what_changed);

  Status Reject(const Schema& schema, Row row, const std::string& reason);
  Status RejectAll(const BoundQuery& rows, const std::string& reason);
  /// Gives the batch its rejects.
  Status Finish();

 private:
  const FlowContext& context_;
  PlanContext planning_;
  const BatchTarget& target_;
  BatchOutput& batch_;
  Transaction::Files owned_;
  std::list<Writer> writers_;
  std::optional<NewFiles> table_files_;
  QueryBatch query_batch_;
  RejectWriter rejects_{planning_.env.storage, target_.transaction.location()};
  std::optional<std::set<std::string>> known_rejects_;
};

}  // namespace lakeload
