#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sql/ddl.h"

namespace lakeload {

/// `SCHEMA s` or `TABLE t [AS name]` in an ingestion pipeline.
struct IngestionObject {
  bool is_schema = false;
  /// As the source has it.
  QualifiedName source;
  /// A table's name, which the pipeline's schema completes. For a schema, where its tables go.
  std::optional<QualifiedName> destination;
  std::vector<SqlOption> options;
};

/// CREATE INGESTION PIPELINE.
struct CreateIngestionStatement {
  Identifier name;
  bool or_refresh = false;
  bool or_replace = false;
  bool if_not_exists = false;
  Identifier connection;
  std::vector<IngestionObject> objects;
  QualifiedName schema;
  std::vector<SqlOption> options;
  std::optional<Schedule> schedule;
  bool is_continuous = false;
};

/// REFRESH INGESTION PIPELINE.
struct RefreshIngestionStatement {
  Identifier name;
  bool full = false;
  /// After FULL: only these of its tables start over.
  std::vector<QualifiedName> tables;
  /// Goes on until it is cancelled.
  bool is_continuous = false;
};

}  // namespace lakeload
