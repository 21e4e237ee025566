#pragma once

#include "base/error.h"
#include "sql/ingestion.h"

namespace YAML {  // NOLINT(readability-identifier-naming): yaml-cpp's own.
class Node;
}

namespace lakeload {

/// Databricks' `ingestion_definition` as a statement, which still lacks its name. Each object names its destination, so
/// the statement's schema is only the first one's.
Result<CreateIngestionStatement> ReadIngestionDefinition(const YAML::Node& definition);

}  // namespace lakeload
