#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "storage/storage.h"
#include "types/data_type.h"

// What a stream keeps outside its table: its id, and its schemas. docs/stored-formats.md describes the files.

namespace lakeload {

struct StreamCheckpoint {
  std::string id;
  /// The location of the table that it last wrote to, as Catalog::KeyOf gives it.
  std::string table;
};

/// Nothing if no stream has used the folder.
Result<std::optional<StreamCheckpoint>> ReadStreamCheckpoint(Storage& storage, const std::string& folder);
/// The id of the folder's stream, which is new if the folder is.
Result<std::string> ClaimStreamCheckpoint(Storage& storage, const std::string& folder);
Status NoteTableInStreamCheckpoint(Storage& storage, const std::string& folder, const std::string& table);

/// One version in a schemaLocation.
struct StoredSchema {
  int64_t version = 0;
  Schema content;
  /// From `name=value` folders.
  Schema folders;
};

Result<std::optional<StoredSchema>> ReadLatestSchema(Storage& storage, const std::string& location);
/// False if another process has stored something else as that version.
Result<bool> StoreSchema(Storage& storage, const std::string& location, const StoredSchema& schema);

}  // namespace lakeload
