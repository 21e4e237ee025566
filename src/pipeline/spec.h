#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/error.h"
#include "sql/ingestion.h"

namespace lakeload {

/// Which files make up a pipeline, and its settings.
struct PipelineSpec {
  std::string name;
  /// Empty for the session's.
  std::string catalog;
  std::string schema;
  std::map<std::string, std::string> configuration;
  bool is_continuous = false;
  /// Local files.
  std::vector<std::string> sources;
  /// In their place.
  std::optional<CreateIngestionStatement> ingestion;
};

/// `path` is a source file, a folder of them or with a `spark-pipeline.yml`, such a file, Databricks' JSON settings of
/// a pipeline, or a bundle's file with one pipeline.
Result<PipelineSpec> ReadPipelineSpec(const std::string& path);

}  // namespace lakeload
