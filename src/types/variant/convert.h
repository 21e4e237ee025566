// Between VARIANT and the other types.
#pragma once

#include <string>
#include <string_view>

#include "base/error.h"
#include "types/time_zone.h"
#include "types/variant/view.h"

namespace lakeload {

class VariantBuilder;

/// Whether `type` is a VARIANT, or has one inside.
bool HoldsVariant(const DataType& type);

/// Spark's cast. With `is_try`, each part that does not fit is NULL.
Result<Value> FromVariant(const VariantView& view, const DataType& to, const TimeZone& zone, bool is_try = false);
Result<Value> ToVariant(const Value& value, const DataType& type);
/// As VariantBuilder::AddUntyped reads it.
std::string UntypedToVariant(std::string_view text);
/// The same value, with only the names that it uses.
std::string Detached(const VariantView& view);

/// The builder's value, unless an object has a name twice.
Result<std::string_view> FinishVariant(VariantBuilder& builder);

}  // namespace lakeload
