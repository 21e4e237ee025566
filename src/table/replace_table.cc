#include "table/replace_table.h"

#include "delta/features.h"
#include "ledger/ledger.h"

namespace lakeload {

Status CreateOrReplaceTable(Transaction& transaction, const TableDefinition& definition,
                            const std::vector<AddFile>& files, std::optional<int64_t> read_version) {
  if (TRY(transaction.Create(definition, files))) return {};
  const ChangeBuilder replace = [&](const Snapshot& table) -> Result<std::optional<Changes>> {
    TRY(CheckWritable(table));
    if (read_version && read_version != table.version()) {
      return Fail(kTableMovedOn, "The table at {} has changed since it was read.", table.location());
    }
    Changes changes = TRY(ReplacementOf(table, definition, files));
    if (!changes.txns.empty()) return changes;
    // An empty history does not depend on the old one, so this also works where that is damaged.
    Manifest manifest{.adopted = true};
    if (!files.empty()) manifest = TRY(Ledger::Open(table)).manifest();
    manifest.table_id = changes.metadata.value().id;
    changes.txns.push_back(TRY(WriteManifest(table, std::move(manifest))));
    return changes;
  };
  TRY(transaction.Commit(TRY(Snapshot::Open(transaction.env(), transaction.location())), replace));
  return {};
}

}  // namespace lakeload
