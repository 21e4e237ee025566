#include "pipeline/spec.h"

#include <yaml-cpp/yaml.h>
#include <algorithm>

#include "base/text.h"
#include "commands/ingestion/definition.h"
#include "pipeline/ingestion_spec.h"
#include "pipeline/notebook.h"
#include "storage/path.h"
#include "storage/storage.h"

namespace lakeload {
namespace {

constexpr std::string_view kInvalid = "INVALID_PIPELINE_SPEC";

// They set up Databricks' compute and workspace, or a folder that is not needed, as each table holds its own state.
constexpr std::string_view kInertFields =
    "storage id pipeline_type clusters development edition channel photon serverless notifications tags root_path "
    "environment budget_policy_id usage_policy_id permissions run_as deployment allow_duplicate_names "
    "data_sampling";

Status AddLibraries(const YAML::Node& libraries, const std::string& folder, PipelineSpec& spec) {
  for (const YAML::Node& library : libraries) {
    const char* kind = library["glob"] ? "glob" : (library["file"] ? "file" : "notebook");
    if (!library[kind]) return Fail(kInvalid, "Each of the libraries is a glob, a file or a notebook.");
    const auto given = library[kind][library["glob"] ? "include" : "path"].as<std::string>();
    const std::string path = given.starts_with('/') ? given : JoinPath(folder, given);
    for (const std::string& source : TRY(FindNotebooks(path))) {
      if (!std::ranges::contains(spec.sources, source)) spec.sources.push_back(source);
    }
  }
  return {};
}

Result<PipelineSpec> FromSettings(const YAML::Node& settings, const std::string& folder) {
  PipelineSpec spec;
  for (const auto& field : settings) {
    const auto key = field.first.as<std::string>();
    const YAML::Node& value = field.second;
    if (key == "name") {
      spec.name = value.as<std::string>();
    } else if (key == "catalog") {
      spec.catalog = value.as<std::string>();
    } else if (key == "schema" || key == "database" || key == "target") {
      spec.schema = value.as<std::string>();
    } else if (key == "configuration") {
      for (const auto& entry : value)
        spec.configuration[entry.first.as<std::string>()] = entry.second.as<std::string>();
    } else if (key == "continuous") {
      spec.is_continuous = value.as<bool>();
    } else if (key == "libraries") {
      TRY(AddLibraries(value, folder, spec));
    } else if (key == "ingestion_definition") {
      spec.ingestion = TRY(ReadIngestionDefinition(value));
    } else if (!std::ranges::contains(Split(kInertFields, ' '), key)) {
      const std::vector<std::string> known = {"name", "catalog", "schema", "database", "configuration", "libraries"};
      return Fail(kInvalid, "A pipeline has no field {} here.{}", Quoted(key), Suggestion(key, known));
    }
  }
  if (spec.name.empty() || spec.sources.empty() != spec.ingestion.has_value())
    return Fail(kInvalid, "A pipeline needs a name and its libraries, or an ingestion_definition in their place.");
  if (spec.ingestion) spec.ingestion->name = {ToObjectName(spec.name)};
  return spec;
}

Result<PipelineSpec> ReadSettings(const std::string& path) {
  const std::string text = TRY(ReadWholeFile(LocalStorage(), path));
  return Catching(kInvalid, Format("{} is no pipeline's specification", path), [&]() -> Result<PipelineSpec> {
    const YAML::Node root = YAML::Load(text);
    const std::string folder(ParentPath(path));
    if (!root["resources"]) return FromSettings(root, folder);
    const YAML::Node pipelines = root["resources"]["pipelines"];
    if (!pipelines || pipelines.size() != 1) return Fail(kInvalid, "{} must define exactly one pipeline.", path);
    return FromSettings(pipelines.begin()->second, folder);
  });
}

}  // namespace

Result<PipelineSpec> ReadPipelineSpec(const std::string& path) {
  const std::string canonical = TRY(LocalStorage().Canonical(path));
  for (const std::string& candidate :
       {canonical, canonical + "/spark-pipeline.yml", canonical + "/spark-pipeline.yaml"}) {
    const bool is_settings =
        candidate.ends_with(".yml") || candidate.ends_with(".yaml") || candidate.ends_with(".json");
    if (is_settings && LocalStorage().Stat(candidate).value_or(std::nullopt)) return ReadSettings(candidate);
  }
  const std::string_view name = FileName(canonical);
  return PipelineSpec{.name = std::string(IsNotebookName(name) ? name.substr(0, name.rfind('.')) : name),
                      .sources = TRY(FindNotebooks(canonical))};
}

}  // namespace lakeload
