#include "delta/log/time_travel.h"

#include "delta/log/history.h"
#include "types/text/value_text.h"

namespace lakeload {
namespace {

std::string Spell(int64_t micros) { return ValueToText(micros, TypeKind::kTimestamp) + " UTC"; }

}  // namespace

Result<Snapshot> OpenAtVersion(const Snapshot& latest, int64_t version) {
  if (version == latest.version()) return latest;
  return latest.AtVersion(version);
}

Result<int64_t> VersionAtTime(const Snapshot& latest, int64_t micros) {
  int64_t earliest = latest.modified_micros();
  for (int64_t version = latest.version(); version >= 0; --version) {
    const std::optional<HistoryEntry> entry = TRY(ReadHistoryEntry(latest, version));
    if (!entry) break;
    if (entry->timestamp_micros <= micros) return version;
    earliest = entry->timestamp_micros;
  }
  return Fail("DELTA_TIMESTAMP_EARLIER_THAN_COMMIT_RETENTION", "{} is before the table's earliest version, of {}.",
              Spell(micros), Spell(earliest));
}

Result<int64_t> VersionSince(const Snapshot& latest, int64_t micros) {
  for (int64_t version = latest.version(); version >= 0; --version) {
    const std::optional<HistoryEntry> entry = TRY(ReadHistoryEntry(latest, version));
    if (!entry || entry->timestamp_micros < micros) return version + 1;
  }
  return 0;
}

Result<Snapshot> OpenAtTime(const Snapshot& latest, int64_t micros) {
  const std::optional<HistoryEntry> newest = TRY(ReadHistoryEntry(latest, latest.version()));
  if (newest && newest->timestamp_micros < micros) {
    return Fail("DELTA_TIMESTAMP_GREATER_THAN_COMMIT",
                "{} is after the table's latest version, of {}. For that one, write VERSION AS OF {}.", Spell(micros),
                Spell(newest->timestamp_micros), latest.version());
  }
  return OpenAtVersion(latest, TRY(VersionAtTime(latest, micros)));
}

}  // namespace lakeload
