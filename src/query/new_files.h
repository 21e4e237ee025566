#pragma once

#include <functional>
#include <vector>

#include "table/constraints.h"
#include "table/transaction.h"

namespace lakeload {

using BatchConsumer = std::function<Status(BatchPtr)>;

/// Writes a statement's data files for its transaction.
class NewFiles {
 public:
  NewFiles(const Transaction& transaction, TableTarget target)
      : env_(transaction.env()), target_(std::move(target)), monitor_(transaction.monitor()), owned_(transaction) {}

  /// Runs `count` jobs on several threads, each with a writer of its own. A lone job may call this again.
  Status Write(size_t count, const std::function<Status(size_t job, const BatchConsumer&)>& job);
  /// The same for change files, which have the columns of WithChangeType.
  Status WriteChanges(size_t count, const std::function<Status(size_t job, const BatchConsumer&)>& job);
  /// For the commit. Without this call, they are deleted in the end.
  std::vector<ChangeFile> KeepChanges();
  /// Makes the transaction the owner of a file that no `add` action names as its path.
  void AddSideFile(std::string path) { owned_.AddSideFile(std::move(path)); }
  /// For rows that are new or updated: fills their generated and identity columns on the way to `consume`.
  [[nodiscard]] Result<BatchConsumer> Filling(const BatchConsumer& consume) const;

  [[nodiscard]] const std::vector<AddFile>& files() const { return files_; }
  [[nodiscard]] const TableTarget& target() const { return target_; }
  [[nodiscard]] int64_t rows() const { return rows_; }

 private:
  Result<int64_t> WriteTo(const TableTarget& target, std::vector<AddFile>& into, size_t count,
                          const std::function<Status(size_t job, const BatchConsumer&)>& job);

  Env env_;
  TableTarget target_;
  const Monitor& monitor_;
  Transaction::Files owned_;
  std::vector<AddFile> files_;
  std::vector<AddFile> change_files_;
  int64_t rows_ = 0;
};

}  // namespace lakeload
