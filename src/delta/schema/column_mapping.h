#pragma once

#include <cstdint>
#include <string>

#include "delta/snapshot.h"

// Under column mapping, data files, partition values and statistics know a field by a physical name and an id that
// never change, so that it can be renamed or dropped.

namespace lakeload {

inline constexpr auto kMappingModeProperty = "delta.columnMapping.mode";
inline constexpr auto kMaxColumnIdProperty = "delta.columnMapping.maxColumnId";

enum class ColumnMapping : uint8_t { kNone, kName, kId };

ColumnMapping MappingOf(const Properties& properties);
/// The property counts only where the protocol has the feature.
ColumnMapping MappingOf(const Snapshot& table);

/// The same fields under the same names, marked for reading as formats/parquet/stored_names.h says.
Result<Schema> SchemaToRead(const Snapshot& table);
/// Likewise for writing.
Result<Schema> SchemaToWrite(const Schema& schema, const Properties& properties);
/// For rows that leave the table, so that no other table takes over its physical names.
Schema WithoutMapping(const Schema& schema);

/// How a file's partition values name the column. The schema is a marked one.
std::string PartitionKey(const Schema& schema, const std::string& column);

/// Under column mapping, gives each field that lacks them a physical name and an id. A field that `before` has too
/// keeps the name that its data has. Call it before writing data with new fields.
Result<Metadata> WithMappedColumns(Metadata metadata, const Schema& before = {});

}  // namespace lakeload
