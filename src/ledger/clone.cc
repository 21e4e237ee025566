#include "ledger/clone.h"

#include <nlohmann/json.hpp>

#include "base/random.h"
#include "delta/data_files.h"
#include "delta/schema/validation.h"
#include "ledger/rejects.h"
#include "ledger/segment.h"
#include "storage/path.h"

namespace lakeload {
namespace {

Result<RejectFile> CopyRejects(const Snapshot& source, const RejectFile& file, const std::string& location,
                               int64_t shift) {
  RejectWriter writer(source.env().storage, location);
  const StreamPtr batches = TRY(ReadRejects(source, file));
  while (const BatchPtr batch = TRY(batches->Next())) {
    for (Row& row : TRY(ReadRows(*StreamOf({batch})))) {
      row.back() = row.back().integer() + shift;
      TRY(writer.AddRow(std::move(row)));
    }
  }
  return TRY(writer.Finish()).value_or(RejectFile());
}

}  // namespace

Result<Txn> CloneLedger(const Ledger& source, const std::string& location, const Snapshot* replaced,
                        const std::string& table_id) {
  const Snapshot& table = source.table();
  Storage& storage = table.env().storage;
  const int64_t shift = (replaced != nullptr ? replaced->version() + 1 : 0) - table.version();
  const Manifest& held = source.manifest();
  Manifest manifest{.table_id = table_id, .adopted = true, .sources = held.sources, .state_files = held.state_files};
  for (const Segment& segment : held.segments) {
    manifest.segments.push_back(
        TRY(RewriteSegment(table, segment, location, [&](LedgerEntry& entry) { entry.version += shift; })));
  }
  for (const RejectFile& file : held.rejects)
    manifest.rejects.push_back(TRY(CopyRejects(table, file, location, shift)));
  for (auto& [name, files] : manifest.state_files) {
    for (AddFile& file : files) {
      const std::string from = ResolveFilePath(table.location(), file.path);
      file.path = Format("{}/part-{}.parquet", kLedgerFolder, NewUuid());
      TRY(storage.Copy(from, JoinPath(location, file.path), /*overwrite=*/false));
    }
  }
  if (source.in_doubt()) {
    // A manifest of another table is in doubt until a load settles it, which gives it this table's id.
    manifest.table_id = held.table_id;
    nlohmann::json states = nlohmann::json::parse(manifest.sources);
    states[kDoubtfulCloneState] = {{"tableId", table_id}};
    manifest.sources = states.dump();
  }
  return replaced != nullptr ? WriteManifest(*replaced, std::move(manifest))
                             : WriteFirstManifest(storage, location, manifest);
}

}  // namespace lakeload
