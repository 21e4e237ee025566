#pragma once

#include "types/arrays.h"

// Delta's data files leave out the columns and struct fields of type VOID, and readers fill in NULL.

namespace lakeload {

Schema WithoutVoidFields(const Schema& schema);
/// The batch has the columns of `schema`, by position.
BatchPtr WithoutVoidFields(const arrow::RecordBatch& batch, const Schema& schema);

}  // namespace lakeload
