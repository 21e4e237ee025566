#pragma once

#include "formats/file_reader.h"
#include "formats/schema_evidence.h"

namespace lakeload {

/// What users should hear about the type that is inferred for a column, or for a field below it.
InferenceRemarks RemarksOn(SchemaEvidence& column, const ReadOptions& options);

}  // namespace lakeload
