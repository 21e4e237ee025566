#include "ledger/path_column.h"
#include "base/text.h"
#include "ledger/segment.h"

#include <nlohmann/json.hpp>

namespace lakeload {
namespace {

constexpr auto kStateId = "lakeload.load";

}  // namespace

std::string RememberedPathColumn(const Ledger& ledger) {
  const std::string name = nlohmann::json::parse(ledger.StateOf(kStateId)).value("pathColumn", "");
  const Schema& schema = ledger.table().schema();
  const std::optional<size_t> slot = FindField(schema, name);
  return slot && schema[*slot].type.Is(TypeKind::kString) ? name : "";
}

void RememberPathColumn(const std::string& column, StagedEntries& staged) {
  staged.states[kStateId] = nlohmann::json{{"pathColumn", column}}.dump();
}

Result<std::optional<Txn>> RenamePathColumns(const Snapshot& table,
                                             const std::map<std::string, std::string>& new_names) {
  if (new_names.empty() || !CurrentManifestId(table)) return std::nullopt;
  const Ledger ledger = TRY(Ledger::Open(table));
  const auto rename = [&](std::string& column) {
    const auto found = new_names.find(ToLower(column));
    if (found != new_names.end()) column = found->second;
    return found != new_names.end();
  };
  Manifest manifest = ledger.manifest();
  bool has_changed = false;
  for (Segment& segment : manifest.segments) {
    SegmentCursor cursor = TRY(SegmentCursor::Open(table, segment));
    while (!cursor.at_end() && !new_names.contains(ToLower(cursor.entry().path_column))) TRY(cursor.Advance());
    if (cursor.at_end()) continue;
    // A new manifest would take the doubt for settled.
    TRY(ledger.CheckKnown(LoadKind::kNewFiles));
    segment =
        TRY(RewriteSegment(table, segment, table.location(), [&](LedgerEntry& each) { rename(each.path_column); }));
    has_changed = true;
  }
  if (!has_changed) return std::nullopt;
  if (std::string remembered = RememberedPathColumn(ledger); rename(remembered)) {
    nlohmann::json states = nlohmann::json::parse(manifest.sources);
    states[kStateId]["pathColumn"] = remembered;
    manifest.sources = states.dump();
  }
  return TRY(WriteManifest(table, std::move(manifest)));
}

}  // namespace lakeload
