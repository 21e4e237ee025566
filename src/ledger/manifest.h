#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "delta/snapshot.h"

// docs/stored-formats.md describes what these look like on disk.
#include <map>

namespace lakeload {

/// Describes a Parquet file of entries that are sorted by key.
struct Segment {
  std::string name;
  int64_t entries = 0;
  uint64_t checksum = 0;
  std::string min_key;
  std::string max_key;
  int64_t min_modified_micros = 0;
  int64_t max_modified_micros = 0;
  /// Marks never share a segment with loads, so that RESTORE can keep them without rewriting anything.
  bool marked = false;
  /// Of its newest load. A staged segment cannot know them, so they stand in where its entries have none.
  int64_t version = 0;
  int64_t loaded_micros = 0;
};

/// Describes a Parquet file of rejected records.
struct RejectFile {
  std::string name;
  int64_t rows = 0;
  /// Stands in where its rows have none.
  int64_t version = 0;
};

/// By a name, the Parquet files in which a sink keeps one kind of state. Their paths are relative to the table.
using StateFiles = std::map<std::string, std::vector<AddFile>>;

/// The whole ledger as of one commit.
struct Manifest {
  std::string table_id;
  /// The id of the manifest that the log pointed to before.
  std::optional<int64_t> previous;
  /// The version of the newest RESTORE that is accounted for.
  std::optional<int64_t> restored_at;
  /// Whether a history that Databricks kept for the table has been dealt with.
  bool adopted = false;
  std::vector<Segment> segments;
  std::vector<RejectFile> rejects;
  /// JSON that is carried from one manifest to the next: each source's own state.
  std::string sources = "{}";
  StateFiles state_files;
  /// False if it was read from format 1.
  bool has_checksum = true;
};

std::string LedgerPath(const std::string& table_location, std::string_view name);
std::string ManifestPath(const Snapshot& table, int64_t id);
Failure CorruptLedgerFile(const std::string& path, std::string_view why);

/// The id of the manifest that the table's log points to.
std::optional<int64_t> CurrentManifestId(const Snapshot& table);
/// The id of the manifest that a file in the ledger's folder holds, if it holds one.
std::optional<int64_t> ManifestIdOf(std::string_view name);
/// The table version that committed a manifest.
int64_t VersionOfManifest(int64_t id);

Result<Manifest> ReadManifest(const Snapshot& table, int64_t id);
/// Also compares a manifest that has no checksum with its segments.
Status CheckSegmentsExist(const Snapshot& table, const Manifest& manifest);
/// Writes the manifest for the commit after `base`, and returns the action that points to it.
Result<Txn> WriteManifest(const Snapshot& base, Manifest manifest);
/// The same for version 0.
Result<Txn> WriteFirstManifest(Storage& storage, const std::string& table_location, const Manifest& manifest);

}  // namespace lakeload
