#pragma once

#include <optional>
#include <string>

#include "formats/file_reader.h"
#include "types/data_type.h"

// A table remembers which of its types a load inferred, as those say less about later values than declared ones do.

namespace lakeload {

void MarkInferred(Field& column, const InferenceRemarks& remarks);
bool WasInferred(const Field& column);
bool CameWithDecimalComma(const Field& column);

/// A column or field, as ALTER TABLE spells it, and two types for it.
struct TypeConflict {
  std::string path;
  DataType stated;
  DataType stored;
};

/// Where storing values of a type that the user stated in this column would undo what they asked for: text becomes
/// something else or, with `any_difference`, the types differ at all. What is VOID in `stated` was not stated.
std::optional<TypeConflict> FindTypeConflict(const DataType& stated, const Field& column, bool any_difference);

}  // namespace lakeload
