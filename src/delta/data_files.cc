#include "delta/data_files.h"

#include "base/text.h"
#include "delta/log/iso_time.h"
#include "delta/schema/column_mapping.h"
#include "delta/statistics/statistics.h"
#include "storage/path.h"
#include "types/cast.h"
#include "types/text/value_text.h"

namespace lakeload {
namespace {

constexpr std::string_view kBadPartitionValue = "DELTA_INVALID_PARTITION_VALUE";

// Hive's escaping, which readers undo when they take a value from a folder's name. The space is added because releases
// of delta-rs disagree on how to log it.
std::string EscapeFolderName(std::string_view text) {
  constexpr std::string_view kEscaped = " \"#%'*/:=?\\{[]^\x7F";
  std::string escaped;
  for (const char c : text) {
    if (static_cast<unsigned char>(c) < ' ' || kEscaped.contains(c)) {
      escaped += PercentEncode({&c, 1}, "");
    } else {
      escaped += c;
    }
  }
  return escaped;
}

}  // namespace

Result<std::optional<std::string>> PartitionValueToText(const Value& value, const DataType& type) {
  if (value.is_null()) return std::nullopt;
  if (type.Is(TypeKind::kString) || type.Is(TypeKind::kBinary)) {
    if (FindInvalidUtf8(value.text())) {
      return Fail(kBadPartitionValue, "The partition value {} is not UTF-8, so the log cannot hold it.",
                  Quoted(value.text()));
    }
    return value.text().empty() ? std::nullopt : std::optional(value.text());
  }
  if (type.IsDatetime() && !HasFourDigitYear(value, type)) {
    return Fail(kBadPartitionValue, "The partition value {} is outside the years 1 to 9999.", ValueToText(value, type));
  }
  if (type.Is(TypeKind::kTimestamp)) return IsoTimestamp(value.integer(), 'T') + 'Z';
  if (type.Is(TypeKind::kTimestampNtz)) return IsoTimestamp(value.integer(), ' ');
  return ValueToText(value, type);
}

Result<Value> PartitionValueFromText(const std::optional<std::string>& text, const DataType& type,
                                     const TimeZone& zone) {
  if (!text || text->empty()) return Value();
  return CastValue(*text, TypeKind::kString, type, zone);
}

Result<std::string> PartitionFolder(const Schema& partition_columns, std::span<const Value> values) {
  std::vector<std::string> folders;
  for (size_t i = 0; i < partition_columns.size(); ++i) {
    const std::optional<std::string> text = TRY(PartitionValueToText(values[i], partition_columns[i].type));
    folders.push_back(EscapeFolderName(partition_columns[i].name) + '=' +
                      (text ? EscapeFolderName(*text) : "__HIVE_DEFAULT_PARTITION__"));
  }
  return Join(folders, "/");
}

// delta-rs decodes a path, encodes it again for its remove action, and then compares the two spellings. If they differ
// the file stays in the table, so this leaves alone the characters that it does.
std::string EncodeFilePath(std::string_view relative_path) { return PercentEncode(relative_path, "/=-_.~!$&'()+,;@"); }

std::string ResolveFilePath(std::string_view table_location, std::string_view logged_path) {
  const bool is_local_uri = logged_path.starts_with("file:/");
  if (is_local_uri) logged_path.remove_prefix(logged_path.find('/'));
  if (is_local_uri && logged_path.starts_with("//")) {
    logged_path.remove_prefix(std::min(logged_path.find('/', 2), logged_path.size()));
  }
  const size_t colon = logged_path.find(":/");
  const bool is_absolute = logged_path.starts_with('/') || colon < logged_path.find_first_of("/=");
  return is_absolute ? PercentDecode(logged_path) : JoinPath(table_location, PercentDecode(logged_path));
}

std::string FileKey(std::string_view logged_path, const std::optional<DeletionVector>& deletion_vector) {
  std::string key = ResolveFilePath(".", logged_path);
  if (deletion_vector) {
    key += Format("{}{}{}@{}", '\0', deletion_vector->storage_type, deletion_vector->path_or_inline,
                  deletion_vector->offset.value_or(-1));
  }
  return key;
}

Result<AddFile> MakeAddFile(std::string_view relative_path, const Schema& partition_columns,
                            std::span<const Value> partition_values, const ParquetFileSummary& summary,
                            const Properties& properties, int64_t now_millis) {
  AddFile file{.path = EncodeFilePath(relative_path),
               .size = summary.bytes,
               .modification_time = now_millis,
               .stats = StatisticsToJson(summary, properties)};
  for (size_t i = 0; i < partition_columns.size(); ++i) {
    const Field& column = partition_columns[i];
    file.partition_values[column.name] = TRY(PartitionValueToText(partition_values[i], column.type));
  }
  return file;
}

int64_t TotalBytes(std::span<const AddFile> files) {
  int64_t bytes = 0;
  for (const AddFile& file : files) bytes += file.size;
  return bytes;
}

Result<Row> PartitionOf(const AddFile& file, const Schema& schema, std::span<const std::string> partition_columns,
                        const TimeZone& zone) {
  Row values;
  for (const std::string& name : partition_columns) {
    const auto text = file.partition_values.find(PartitionKey(schema, name));
    const DataType& type = schema[FindField(schema, name).value_or(0)].type;
    values.push_back(text == file.partition_values.end() ? Value()
                                                         : TRY(PartitionValueFromText(text->second, type, zone)));
  }
  return values;
}

RemoveFile MakeRemoveFile(const AddFile& file, int64_t now_millis) {
  return {.path = file.path,
          .deletion_timestamp = now_millis,
          .extended_file_metadata = true,
          .partition_values = file.partition_values,
          .size = file.size,
          .tags = file.tags,
          .deletion_vector = file.deletion_vector,
          .base_row_id = file.base_row_id,
          .default_row_commit_version = file.default_row_commit_version};
}

}  // namespace lakeload
