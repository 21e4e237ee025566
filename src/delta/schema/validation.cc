#include "delta/schema/validation.h"

#include <algorithm>
#include <functional>
#include <unordered_set>

#include "base/text.h"
#include "delta/log/log_segment.h"

namespace lakeload {
namespace {

constexpr std::string_view kBadPartition = "DELTA_INVALID_PARTITION_COLUMN";

bool IsVoid(const Field& field) { return field.type.Is(TypeKind::kNull); }

Failure CannotStore(const std::string& path, const DataType& type) {
  return Fail("DELTA_UNSUPPORTED_DATA_TYPES",
              "The column {} has the type {}, which a Delta table cannot store. Cast it to another type.", path,
              type.ToSql());
}

// `parent` is empty or ends in a dot.
Status ValidateFields(const Schema& fields, const std::string& parent) {
  std::unordered_set<std::string> names;
  for (const Field& field : fields) {
    const std::string path = parent + QuoteName(field.name);
    if (field.name.empty() || FindInvalidUtf8(field.name)) {
      return Fail("DELTA_INVALID_COLUMN_NAME", "The column name {} is empty or not UTF-8.",
                  Quoted(parent + field.name));
    }
    if (!names.insert(ToLower(field.name)).second) {
      return Fail("COLUMN_ALREADY_EXISTS", "There are two columns {}; letter case does not count. Rename one.", path);
    }
    const DataType& type = field.type;
    // Data files leave VOID out, so a struct needs another field, and an array or a map cannot hold it.
    const bool lacks_content = type.Is(TypeKind::kStruct) ? std::ranges::all_of(type.children(), IsVoid)
                                                          : std::ranges::any_of(type.children(), IsVoid);
    if (lacks_content || type.IsInterval()) return CannotStore(path, type);
    TRY(ValidateFields(type.children(), path + "."));
  }
  return {};
}

Status ValidatePartitionColumn(const Schema& schema, const std::string& name) {
  const std::optional<size_t> index = FindField(schema, name);
  if (!index) {
    return Fail("DELTA_PARTITION_COLUMN_NOT_FOUND", "The partition column {} is not in the schema.{}", QuoteName(name),
                Suggestion(name, FieldNames(schema)));
  }
  if (const DataType& type = schema[*index].type;
      type.IsNested() || type.Is(TypeKind::kNull) || type.Is(TypeKind::kVariant)) {
    return Fail("DELTA_INVALID_PARTITION_COLUMN_TYPE", "The column {} has the type {}, so it cannot partition a table.",
                QuoteName(name), type.ToSql());
  }
  // delta-rs takes any folder whose name starts with that of a partition column for a partition.
  for (const std::string_view folder : {kLedgerFolder, kLogFolder}) {
    if (folder.starts_with(name)) {
      return Fail(kBadPartition, "With a partition column {}, another engine's VACUUM would delete {}. Rename it.",
                  QuoteName(name), folder);
    }
  }
  return {};
}

}  // namespace

Status ValidateSchema(const Schema& schema, std::span<const std::string> partition_columns) {
  if (schema.size() > kMaxColumns) {
    return Fail("TOO_MANY_COLUMNS", "A table can have {} columns, not {}.", kMaxColumns, schema.size());
  }
  TRY(ValidateFields(schema, ""));
  std::unordered_set<std::string> seen;
  for (const std::string& name : partition_columns) {
    TRY(ValidatePartitionColumn(schema, name));
    if (!seen.insert(ToLower(name)).second) {
      return Fail(kBadPartition, "The partition column {} is named twice.", QuoteName(name));
    }
  }
  if (!schema.empty() && std::ssize(partition_columns) == std::ranges::count_if(schema, std::not_fn(IsVoid))) {
    TRY(CheckNoNewVoid(schema, {}));
    return Fail("ALL_PARTITION_COLUMNS_NOT_ALLOWED", "At least one column must not be a partition column.");
  }
  return {};
}

Status CheckNoNewVoid(const Schema& schema, const Schema& before, const std::string& parent) {
  for (const Field& field : schema) {
    if (!IsVoid(field) && !field.type.IsNested()) continue;
    const std::string path = parent + QuoteName(field.name);
    const std::optional<size_t> old = FindField(before, field.name);
    if (IsVoid(field) && !(old && IsVoid(before[*old]))) return CannotStore(path, field.type);
    TRY(CheckNoNewVoid(field.type.children(), old ? before[*old].type.children() : Schema(), path + "."));
  }
  return {};
}

}  // namespace lakeload
