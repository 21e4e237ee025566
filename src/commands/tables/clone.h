#pragma once

#include <optional>
#include <vector>

#include "commands/tables/open_table.h"
#include "table/transaction.h"

// CREATE TABLE ... LIKE and CLONE.

namespace lakeload {

/// `stated` with the columns, the layout and the properties of the table or view. Its own comment and properties win.
Result<TableDefinition> DefinitionLike(const CommandContext& context, const QualifiedName& source,
                                       TableDefinition stated);

/// Gives a new table copies of another's files, so that nothing done to either can harm the other.
class Cloner {
 public:
  Cloner(const CommandContext& context, const TableOrigin& origin, const Transaction& transaction)
      : context_(context), origin_(origin), transaction_(transaction), owned_(transaction) {}

  /// Opens the source, and completes the definition as DefinitionLike does. That then refers to this object.
  Status Define(TableDefinition& definition);
  Result<std::vector<AddFile>> CopyFiles();
  /// What the statement gives once it has committed.
  [[nodiscard]] CommandResult Summary() const;

 private:
  Status CopyDeletionVectors(std::vector<AddFile>& copies);

  const CommandContext& context_;
  const TableOrigin& origin_;
  const Transaction& transaction_;
  Transaction::Files owned_;
  std::optional<Snapshot> source_;
  std::vector<AddFile> files_;
  std::vector<AddFile> replaced_files_;
};

}  // namespace lakeload
