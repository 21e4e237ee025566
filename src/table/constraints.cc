#include "table/constraints.h"

#include <arrow/array/array_binary.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <charconv>

#include "base/text.h"
#include "delta/properties.h"
#include "table/identity.h"

namespace lakeload {
namespace {

// A map's keys are never NULL, so they need no check.
bool ForbidsNullInside(const DataType& type) {
  return std::ranges::any_of(type.children(), [&](const Field& child) {
    const bool is_key = type.Is(TypeKind::kMap) && &child == type.children().data();
    return (!child.nullable && !is_key) || ForbidsNullInside(child.type);
  });
}

Status CheckNotNull(const Value& value, const Field& field, const std::string& path) {
  if (value.is_null() && !field.nullable) {
    return Fail({"DELTA_NOT_NULL_CONSTRAINT_VIOLATED", ErrorKind::kNotNullViolated},
                "The column {} is NOT NULL, but a row has no value for it.", path);
  }
  if (value.is_null() || !field.type.IsNested()) return {};
  const Schema& children = field.type.children();
  for (size_t i = 0; i < value.items().size(); ++i) {
    const Field& child = children[i % children.size()];
    TRY(CheckNotNull(value.items()[i], child, path + "." + QuoteName(child.name)));
  }
  return {};
}

Status CheckNoneEmpty(const arrow::Array& array, const Field& field, int64_t& failed_row) {
  const auto& text = static_cast<const arrow::BinaryArray&>(array);
  for (int64_t row = 0; row < text.length(); ++row) {
    if (text.value_length(row) > 0) continue;
    failed_row = row;
    return Fail({"DELTA_NOT_NULL_CONSTRAINT_VIOLATED", ErrorKind::kNotNullViolated},
                "The column {} is NOT NULL, and Delta stores an empty partition value as NULL.", QuoteName(field.name));
  }
  return {};
}

bool AllWithin(const arrow::Array& array, size_t max_bytes) {
  const auto& text = static_cast<const arrow::StringArray&>(array);
  for (int64_t row = 0; row < text.length(); ++row) {
    if (std::cmp_greater(text.value_length(row), max_bytes)) return false;
  }
  return true;
}

// As in Spark, spaces at the end do not count.
Result<Value> FitLength(std::string text, const Field& field, size_t max_length, bool is_padded) {
  size_t length = CountCodePoints(text);
  for (; length > max_length && text.ends_with(' '); --length) text.pop_back();
  if (length > max_length) {
    return Fail("DELTA_EXCEED_CHAR_VARCHAR_LIMIT",
                "{} has {} characters, but the column {} holds {}. Use a longer type, or STRING.", Quoted(text), length,
                QuoteName(field.name), max_length);
  }
  if (is_padded) text.append(max_length - length, ' ');
  return text;
}

}  // namespace

void ExpectationCounts::Add(const ExpectationCounts& other) {
  checked += other.checked;
  dropped += other.dropped;
  for (const auto& [name, rows] : other.failed) failed[name] += rows;
}

Properties ExpectationCounts::ToMetrics() const {
  if (checked == 0) return {};
  Properties metrics = {{"numDroppedRows", std::to_string(dropped)}};
  for (const auto& [name, rows] : failed) {
    metrics[Format("expectation.{}.passed", name)] = std::to_string(checked - rows);
    metrics[Format("expectation.{}.failed", name)] = std::to_string(rows);
  }
  return metrics;
}

Result<Metadata> TableTarget::WithIdentitiesUsed(Metadata metadata) const {
  for (const std::shared_ptr<IdentitySequence>& identity : identities) TRY(identity->Record(metadata));
  return metadata;
}

Result<RowChecker> RowChecker::Open(const TableTarget& target) {
  RowChecker checker;
  if (target.new_check) checker.check_ = TRY(target.new_check());
  for (const auto& [key, sql] : target.properties) {
    if (key.starts_with(kConstraintPrefix) && !checker.check_)
      return Fail("INTERNAL_ERROR", "{} would go unchecked.", key);
  }
  const Schema& schema = target.schema;
  for (size_t i = 0; i < schema.size(); ++i) {
    Rule rule{.column = static_cast<int>(i), .field = schema[i]};
    const auto declared = rule.field.metadata.find(std::string(kCharVarcharKey));
    if (declared != rule.field.metadata.end() && rule.field.type.Is(TypeKind::kString)) {
      const std::string_view type = declared->second;
      std::from_chars(type.begin() + type.find('(') + 1, type.end(), rule.max_length);
      rule.is_padded = type.starts_with("\"char(") && rule.max_length != SIZE_MAX;
    }
    rule.forbids_empty = !rule.field.nullable && std::ranges::contains(target.partition_columns, rule.field.name) &&
                         (rule.field.type.Is(TypeKind::kString) || rule.field.type.Is(TypeKind::kBinary));
    if (!rule.field.nullable || rule.max_length != SIZE_MAX || ForbidsNullInside(rule.field.type))
      checker.rules_.push_back(std::move(rule));
  }
  return checker;
}

Result<BatchPtr> RowChecker::Enforce(BatchPtr batch, int64_t& failed_row) {
  for (const Rule& rule : rules_) {
    const ArrayPtr array = batch->column(rule.column);
    if ((!rule.field.nullable && array->null_count() > 0) || ForbidsNullInside(rule.field.type)) {
      for (int64_t row = 0; row < array->length(); ++row) {
        const Status checked = CheckNotNull(ValueAt(*array, row), rule.field, QuoteName(rule.field.name));
        if (!checked) failed_row = row;
        TRY(Status(checked));
      }
    }
    if (rule.forbids_empty) TRY(CheckNoneEmpty(*array, rule.field, failed_row));
    if (rule.max_length == SIZE_MAX || (!rule.is_padded && AllWithin(*array, rule.max_length))) continue;
    const auto fit = [&](const Value& value) {
      return FitLength(value.text(), rule.field, rule.max_length, rule.is_padded);
    };
    const ArrayPtr fitted = TRY(MapValues(*array, rule.field.type, fit, failed_row));
    batch = TRY(FromArrow(batch->SetColumn(rule.column, batch->schema()->field(rule.column), fitted)));
  }
  if (check_) TRY(check_(batch, failed_row));
  return batch;
}

}  // namespace lakeload
