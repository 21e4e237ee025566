#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

// The actions of the Delta protocol, with every field that a checkpoint has to keep. Times are in milliseconds.

namespace lakeload {

using Properties = std::map<std::string, std::string>;
using NullableProperties = std::map<std::string, std::optional<std::string>>;

struct Protocol {
  int32_t min_reader_version = 1;
  int32_t min_writer_version = 2;
  std::optional<std::vector<std::string>> reader_features;
  std::optional<std::vector<std::string>> writer_features;

  bool operator==(const Protocol&) const = default;
};

struct DataFormat {
  std::string provider = "parquet";
  Properties options;

  bool operator==(const DataFormat&) const = default;
};

struct Metadata {
  std::string id;
  std::optional<std::string> name;
  std::optional<std::string> description;
  DataFormat format;
  /// See delta/schema/schema_json.h.
  std::string schema_json;
  std::vector<std::string> partition_columns;
  Properties configuration;
  std::optional<int64_t> created_time;

  bool operator==(const Metadata&) const = default;
};

struct DeletionVector {
  std::string storage_type;
  std::string path_or_inline;
  std::optional<int32_t> offset;
  int32_t size_in_bytes = 0;
  int64_t cardinality = 0;

  bool operator==(const DeletionVector&) const = default;
};

struct AddFile {
  /// A URI, usually relative to the table. See delta/data_files.h.
  std::string path;
  NullableProperties partition_values;
  int64_t size = 0;
  int64_t modification_time = 0;
  bool data_change = true;
  std::optional<std::string> stats;
  std::optional<NullableProperties> tags;
  std::optional<DeletionVector> deletion_vector;
  std::optional<int64_t> base_row_id;
  std::optional<int64_t> default_row_commit_version;
  std::optional<std::string> clustering_provider;

  bool operator==(const AddFile&) const = default;
};

struct RemoveFile {
  std::string path;
  std::optional<int64_t> deletion_timestamp;
  bool data_change = true;
  std::optional<bool> extended_file_metadata;
  std::optional<NullableProperties> partition_values;
  std::optional<int64_t> size;
  std::optional<std::string> stats;
  std::optional<NullableProperties> tags;
  std::optional<DeletionVector> deletion_vector;
  std::optional<int64_t> base_row_id;
  std::optional<int64_t> default_row_commit_version;

  bool operator==(const RemoveFile&) const = default;
};

/// Names a file of the change data feed. Where a commit has any, they hold all of its changes.
struct ChangeFile {
  std::string path;
  NullableProperties partition_values;
  int64_t size = 0;
  bool data_change = false;
};

struct Txn {
  std::string app_id;
  int64_t version = 0;
  std::optional<int64_t> last_updated;

  bool operator==(const Txn&) const = default;
};

struct DomainMetadata {
  std::string domain;
  std::string configuration;
  bool removed = false;

  bool operator==(const DomainMetadata&) const = default;
};

/// Names a file that holds some of a V2 checkpoint's file actions.
struct Sidecar {
  std::string path;
};

/// Our own, for a commit that puts the rows of corrected source files in the place of their earlier ones.
struct Correction {
  /// It holds the path of each row's source file.
  std::string column;
  /// The rows that had one of these are gone.
  std::vector<std::string> paths;
  /// How many `add` actions, after the appended ones, hold the new rows.
  int64_t files = 0;
};

/// Engines may put anything here. A parameter or metric that is no string is kept as JSON text.
struct CommitInfo {
  std::optional<int64_t> timestamp;
  std::optional<std::string> user_id;
  std::optional<std::string> user_name;
  std::string operation;
  Properties parameters;
  std::optional<int64_t> read_version;
  std::optional<std::string> isolation_level;
  std::optional<bool> is_blind_append;
  Properties metrics;
  std::optional<std::string> user_metadata;
  std::optional<std::string> engine_info;
  std::optional<std::string> txn_id;
  /// Our own, for a commit that also changes rows: how many of its first `add` actions hold only new ones.
  std::optional<int64_t> appended_files;
  std::optional<Correction> correction;
  /// Our own: a flow has inserted, updated and deleted the rows by their keys.
  std::optional<bool> is_upsert;
};

/// The content of a commit or a checkpoint.
struct Actions {
  std::optional<CommitInfo> commit_info;
  std::optional<Protocol> protocol;
  std::optional<Metadata> metadata;
  std::vector<Txn> txns;
  std::vector<DomainMetadata> domains;
  std::vector<RemoveFile> removes;
  std::vector<AddFile> adds;
  std::vector<Sidecar> sidecars;
  std::vector<ChangeFile> change_files;
};

}  // namespace lakeload
