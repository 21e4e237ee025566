#pragma once

#include <functional>
#include <memory>
#include <span>
#include <unordered_set>

#include "delta/commit.h"
#include "delta/table_changes.h"

namespace lakeload {

/// Gives the changes to commit on top of a snapshot, or nothing if none are left to make.
using ChangeBuilder = std::function<Result<std::optional<Changes>>(const Snapshot&)>;

/// One change to one table. It commits, tries again after a lost race, and alone decides whether a file that was
/// written for it may be deleted. What it cannot delete is left for VACUUM.
class Transaction {
  struct Outcome;

 public:
  /// Files that were written for the transaction. They are deleted with this object, unless a commit that may have
  /// landed names them. It may outlive the transaction.
  class Files {
   public:
    explicit Files(const Transaction& transaction) : outcome_(transaction.outcome_) {}
    Files(const Files&) = delete;
    Files& operator=(const Files&) = delete;
    ~Files();

    void Add(std::span<const AddFile> files);
    /// For a file that the log does not name, such as one of rejects. It stays if any commit may have landed.
    void AddSideFile(std::string path) { side_files_.push_back(std::move(path)); }
    /// Makes a side file of one that was added as a data file.
    void KeepAsSideFile(const AddFile& file);

   private:
    std::shared_ptr<const Outcome> outcome_;
    std::vector<std::string> data_files_;
    std::vector<std::string> side_files_;
  };

  /// The monitor must outlive the transaction.
  Transaction(Env env, std::string location, const Monitor& monitor)
      : monitor_(monitor), outcome_(std::make_shared<Outcome>(env, std::move(location))) {}

  /// Commits what `build` gives for `base`, and after each conflict what it gives for a newer snapshot. Returns the
  /// version, or nothing if `build` gave nothing. While this runs, VACUUM spares the files that `build` writes.
  Result<std::optional<int64_t>> Commit(Snapshot base, const ChangeBuilder& build);
  /// Commits version 0. False if a table is there already.
  Result<bool> Create(const TableDefinition& definition, const std::vector<AddFile>& files = {});

  [[nodiscard]] Env env() const { return outcome_->env; }
  [[nodiscard]] const std::string& location() const { return outcome_->location; }
  [[nodiscard]] const Monitor& monitor() const { return monitor_; }

 private:
  struct Outcome {
    Env env;
    std::string location;
    // Set by a commit that may have landed: the paths of its data files.
    std::optional<std::unordered_set<std::string>> committed;
  };

  void NoteMayHaveLanded(std::span<const AddFile> adds);

  const Monitor& monitor_;
  std::shared_ptr<Outcome> outcome_;
};

/// A transaction that writes no data file.
Result<std::optional<int64_t>> CommitToTable(const Snapshot& base, const ChangeBuilder& build,
                                             const Monitor& monitor = {});

}  // namespace lakeload
