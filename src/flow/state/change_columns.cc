#include "flow/state/change_columns.h"

#include <algorithm>

#include "base/text.h"
#include "delta/schema/column_mapping.h"
#include "delta/schema/column_metadata.h"
#include "delta/schema/schema_json.h"
#include "flow/schema_evolution.h"
#include "plan/changes/table_rules.h"
#include "sql/parser.h"

namespace lakeload {
namespace {

constexpr auto kWideningProperty = "delta.enableTypeWidening";

bool IsValueColumn(const Field& column) {
  return !IsComputed(column) && !EqualsIgnoreCase(column.name, kStartColumn) &&
         !EqualsIgnoreCase(column.name, kEndColumn);
}

Schema ValueColumns(const Schema& table) {
  Schema columns = WithoutMapping(table);
  std::erase_if(columns, std::not_fn(IsValueColumn));
  // A delete may give nothing but its keys.
  for (Field& column : columns) column.nullable = true;
  return columns;
}

Result<size_t> SlotOf(const Schema& columns, const Identifier& name) {
  if (const std::optional<size_t> slot = FindField(columns, name.text)) return *slot;
  return Fail(kUnresolvedColumn, "AUTO CDC names the column {}, which is not among those that it writes.{}",
              QuoteName(name.text), Suggestion(name.text, FieldNames(columns)));
}

// Without the keys.
Result<std::vector<size_t>> SlotsOf(const ChangeColumns& columns, const ColumnSet& set) {
  std::set<size_t> named;
  for (const Identifier& name : set.names) {
    // To leave out a column that COLUMNS has left out already is no mistake.
    if (!set.is_except || FindField(columns.values, name.text)) named.insert(TRY(SlotOf(columns.values, name)));
  }
  std::vector<size_t> slots;
  for (size_t slot = columns.key_count; slot < columns.values.size(); ++slot) {
    if (named.contains(slot) != set.is_except) slots.push_back(slot);
  }
  return slots;
}

Status AddBounds(Schema& table, const DataType& type) {
  for (const std::string_view name : {kStartColumn, kEndColumn}) {
    const size_t slot = FindField(table, name).value_or(table.size());
    if (slot == table.size()) table.push_back({std::string(name), type});
    const DataType held = AsNullable(WithoutMapping({table[slot]}))[0].type;
    if (held != type)
      return Fail("DELTA_FAILED_TO_MERGE_FIELDS",
                  "The column {} is {}, but the sequence is {}. Cast it in SEQUENCE BY.", name, held.ToSql(),
                  type.ToSql());
  }
  return {};
}

std::string Spelled(const ColumnSet& set) {
  std::set<std::string> names;
  for (const Identifier& name : set.names) names.insert(ToLower(name.text));
  return Format("{}({})", set.is_except ? "* EXCEPT " : "", Join(std::vector(names.begin(), names.end()), ", "));
}

}  // namespace

Result<BatchTarget> TargetForChanges(const BatchTarget& target) {
  BatchTarget staging = target.ForStaging();
  staging.metadata.schema_json = SchemaToJson(ValueColumns(TRY(SchemaFromJson(target.metadata.schema_json))));
  for (const auto& property : target.metadata.configuration) {
    if (IsReservedProperty(property.first) || property.first == kWideningProperty)
      staging.metadata.configuration.insert(property);
  }
  return staging;
}

Result<ChangeColumns> ChangeColumns::Of(const AutoCdc& changes, const BatchTarget& target, const BatchOutput& batch,
                                        Clock& clock) {
  const Schema staged = TRY(SchemaFromJson(batch.metadata.schema_json));
  ChangeColumns columns;
  columns.table = TRY(SchemaFromJson(target.metadata.schema_json));
  const std::optional<size_t> sequence = FindField(staged, kSequenceColumn);
  columns.sequence_type =
      batch.snapshot_version ? batch.snapshot_version->type : (sequence ? staged[*sequence].type : TypeKind::kNull);
  if (columns.sequence_type.Is(TypeKind::kNull))
    return Fail("INVALID_AUTO_CDC",
                "No change has shown a value for SEQUENCE BY, so its type is unknown. Cast it, or give a schema.");
  if (columns.sequence_type.Is(TypeKind::kMap))
    return Fail("INVALID_AUTO_CDC", "A MAP has no order, so it cannot be the sequence.");

  SchemaEvolution evolution(columns.table, {.may_grow = true, .widens = true});
  for (const auto& [index, given] : batch.given) {
    const Field& column = staged[index];
    if (column.name.starts_with(kHiddenPrefix)) continue;
    const bool is_new = !evolution.Find(column.name);
    const size_t slot = TRY(evolution.Take(column.name));
    if (!IsValueColumn(columns.table[slot]))
      return Fail("INVALID_AUTO_CDC", "The table fills {0} itself. Leave it out, as with COLUMNS * EXCEPT ({0}).",
                  QuoteName(column.name));
    if (is_new) columns.table[slot] = column;
    TRY(evolution.Grow(slot, column.type));
  }
  if (changes.keeps_history) TRY(AddBounds(columns.table, columns.sequence_type));
  columns.metadata = TRY(EvolvedMetadata(target.metadata, columns.table, target.partition_by,
                                         batch.metadata.configuration.contains(kWideningProperty), clock));
  columns.table = TRY(SchemaFromJson(columns.metadata.schema_json));

  columns.values = AsNullable(ValueColumns(columns.table));
  for (const Identifier& key : changes.keys) {
    const auto found = columns.values.begin() + static_cast<ptrdiff_t>(TRY(SlotOf(columns.values, key)));
    const auto place = columns.values.begin() + static_cast<ptrdiff_t>(columns.key_count++);
    if (found < place) return Fail("INVALID_AUTO_CDC", "KEYS names {} twice.", QuoteName(key.text));
    std::rotate(place, found, found + 1);
  }
  for (const auto& [index, given] : batch.given) {
    if (const std::optional<size_t> slot = FindField(columns.values, staged[index].name)) columns.given[*slot] = given;
  }
  for (size_t key = 0; key < columns.key_count; ++key) {
    if (!columns.given.contains(key))
      return Fail(kUnresolvedColumn, "The changes lack the key {}. COLUMNS must keep it.",
                  QuoteName(columns.values[key].name));
  }
  columns.tracked = TRY(SlotsOf(columns, changes.tracked));
  if (changes.ignores_nulls) columns.ignoring_nulls = TRY(SlotsOf(columns, *changes.ignores_nulls));
  return columns;
}

std::string ChangeColumns::Shape(const AutoCdc& changes) const {
  std::vector<std::string> keys;
  keys.reserve(changes.keys.size());
  for (const Identifier& key : changes.keys) keys.push_back(ToLower(key.text));
  return Format("KEYS ({}){} SEQUENCE BY ({}) SCD TYPE {}", Join(keys, ", "),
                changes.ignores_nulls ? " IGNORE NULL UPDATES ON " + Spelled(*changes.ignores_nulls) : "",
                sequence_type.ToSql(), changes.keeps_history ? "2 TRACK HISTORY ON " + Spelled(changes.tracked) : "1");
}

}  // namespace lakeload
