#include "table/identity.h"

#include <arrow/array/array_primitive.h>
#include <arrow/array/builder_primitive.h>

#include "base/text.h"
#include "delta/schema/schema_json.h"

namespace lakeload {

Result<int64_t> IdentitySequence::Reserve(int64_t count) {
  const std::scoped_lock lock(mutex_);
  const Int128 step = identity_.step;
  if (step == 0 || !column_.type.Is(TypeKind::kLong)) {
    return Fail("DELTA_INVALID_SCHEMA", "The identity column {} must be a BIGINT with a step that is not 0.",
                QuoteName(column_.name));
  }
  // The mark may lie before the start, or between two steps.
  Int128 first = identity_.start;
  const std::optional<int64_t> mark = last_ ? last_ : identity_.high_water_mark;
  if (mark && (step > 0 ? *mark >= first : *mark <= first)) first += (((*mark - first) / step) + 1) * step;
  const Int128 last = first + ((count - 1) * step);
  if (last > INT64_MAX || last < INT64_MIN)
    return Fail("ARITHMETIC_OVERFLOW", "The identity column {} has run out of values.", QuoteName(column_.name));
  last_ = static_cast<int64_t>(last);
  return static_cast<int64_t>(first);
}

Result<ArrayPtr> IdentitySequence::Fill(const ArrayPtr& given) {
  if (given->null_count() == 0) return given;
  Int128 next = TRY(Reserve(given->null_count()));
  const auto& values = static_cast<const arrow::Int64Array&>(*given);
  arrow::Int64Builder builder;
  TRY(FromArrow(builder.Reserve(values.length())));
  for (const std::optional<int64_t> value : values)
    builder.UnsafeAppend(value ? *value : static_cast<int64_t>(std::exchange(next, next + identity_.step)));
  return FromArrow(builder.Finish());
}

Status IdentitySequence::SkipPast(const arrow::Array& values) {
  const auto is_past = [&](int64_t one, int64_t other) { return identity_.step > 0 ? one > other : one < other; };
  for (const std::optional<int64_t> value : static_cast<const arrow::Int64Array&>(values)) {
    const std::optional<int64_t> mark = last_ ? last_ : identity_.high_water_mark;
    if (!value || is_past(identity_.start, *value) || (mark && !is_past(*value, *mark))) continue;
    last_ = value;
    // Spark adds the step to the mark, so that has to lie on a step.
    if (identity_.step == 0 || (Int128{*value} - identity_.start) % identity_.step != 0) TRY(Reserve(1));
  }
  return {};
}

Status IdentitySequence::Record(Metadata& metadata) const {
  const std::scoped_lock lock(mutex_);
  if (!last_) return {};
  Schema schema = TRY(SchemaFromJson(metadata.schema_json));
  SetHighWaterMark(schema[FindField(schema, column_.name).value()], *last_);
  metadata.schema_json = SchemaToJson(schema);
  return {};
}

}  // namespace lakeload
