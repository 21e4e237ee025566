#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "delta/actions.h"
#include "formats/parquet/writer.h"
#include "types/time_zone.h"
#include "types/value.h"

// How the log names and describes data files. Partition columns and their values go by the order of
// Metadata::partition_columns.

namespace lakeload {

/// A partition value as the log spells it. Nothing for NULL, and for the empty string, which Delta reads as NULL.
Result<std::optional<std::string>> PartitionValueToText(const Value& value, const DataType& type);
/// Spark writes a TIMESTAMP without its zone, and reads it in the session's.
Result<Value> PartitionValueFromText(const std::optional<std::string>& text, const DataType& type,
                                     const TimeZone& zone);

/// `year=2026/city=São%20Paulo/time=08%3A30`, as it is on disk. Empty without partition columns.
Result<std::string> PartitionFolder(const Schema& partition_columns, std::span<const Value> values);

/// A path relative to the table, as the log spells it.
std::string EncodeFilePath(std::string_view relative_path);
/// The path of the file that the log calls `logged_path`.
std::string ResolveFilePath(std::string_view table_location, std::string_view logged_path);
/// What an add and the remove that undoes it have in common.
std::string FileKey(std::string_view logged_path, const std::optional<DeletionVector>& deletion_vector);

/// Describes a finished file. `relative_path` is as on disk. The table's `properties` say which columns get statistics.
Result<AddFile> MakeAddFile(std::string_view relative_path, const Schema& partition_columns,
                            std::span<const Value> partition_values, const ParquetFileSummary& summary,
                            const Properties& properties, int64_t now_millis);

RemoveFile MakeRemoveFile(const AddFile& file, int64_t now_millis);

int64_t TotalBytes(std::span<const AddFile> files);
/// Equal for the files of one partition, however their writers spelled its values.
Result<Row> PartitionOf(const AddFile& file, const Schema& schema, std::span<const std::string> partition_columns,
                        const TimeZone& zone);

}  // namespace lakeload
