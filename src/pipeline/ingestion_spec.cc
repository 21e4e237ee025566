#include "pipeline/ingestion_spec.h"

#include <yaml-cpp/yaml.h>

#include <algorithm>

#include "base/text.h"
#include "lakeload/quoting.h"

namespace lakeload {
namespace {

constexpr std::string_view kInvalid = "INVALID_PIPELINE_SPEC";

Status CheckFields(const YAML::Node& node, std::string_view what, const std::vector<std::string>& known) {
  for (const auto& field : node) {
    if (const auto key = field.first.as<std::string>(); !std::ranges::contains(known, key))
      return Fail(kInvalid, "{} has no field {} here.{}", what, Quoted(key), Suggestion(key, known));
  }
  return {};
}

// Each field becomes the option of its name, and the statement refuses those that it does not know.
Status AddOptions(const YAML::Node& configuration, std::vector<SqlOption>& options, const std::string& prefix = "") {
  for (const auto& field : configuration) {
    const auto key = field.first.as<std::string>();
    const YAML::Node& value = field.second;
    if (value.IsMap()) {
      TRY(AddOptions(value, options, key == "parameters" ? "parameters." : ""));
    } else if (value.IsSequence()) {
      std::vector<std::string> names;
      for (const YAML::Node& name : value) names.push_back(InBackticks(name.as<std::string>()));
      if (!names.empty()) options.push_back({{key == "cursor_columns" ? "cursor_column" : key}, {Join(names, ", ")}});
    } else if (!value.IsNull()) {
      options.push_back({{prefix + key}, {value.as<std::string>()}});
    }
  }
  return {};
}

std::vector<std::string> PartsIn(const YAML::Node& object, std::initializer_list<const char*> fields) {
  std::vector<std::string> parts;
  for (const char* field : fields) {
    if (object[field] && !object[field].as<std::string>("").empty()) parts.push_back(object[field].as<std::string>());
  }
  return parts;
}

Result<IngestionObject> ReadObject(const YAML::Node& entry) {
  TRY(CheckFields(entry, "An object", {"schema", "table", "report"}));
  if (entry.size() != 1) return Fail(kInvalid, "Each of the objects is one schema, table or report.");
  const YAML::Node fields = entry.begin()->second;
  TRY(CheckFields(fields, "An object",
                  {"source_catalog", "source_schema", "source_table", "source_url", "destination_catalog",
                   "destination_schema", "destination_table", "table_configuration"}));
  IngestionObject object{.is_schema = entry["schema"].IsDefined()};
  object.source.parts = PartsIn(fields, {"source_catalog", "source_schema", "source_table"});
  if (entry["report"]) object.source.parts = PartsIn(fields, {"destination_table"});
  std::vector<std::string> destination = PartsIn(fields, {"destination_catalog", "destination_schema"});
  const char* needed = object.is_schema ? "source_schema" : (entry["report"] ? "source_url" : "source_table");
  if (destination.size() != 2 || object.source.parts.empty() || !fields[needed])
    return Fail(kInvalid,
                "An object needs {}, destination_catalog and destination_schema, and a report its destination_table.",
                needed);
  if (!object.is_schema) destination.push_back(fields["destination_table"].as<std::string>(object.source.parts.back()));
  object.destination = {std::move(destination)};
  if (entry["report"]) object.options.push_back({{"source_url"}, {fields["source_url"].as<std::string>()}});
  TRY(AddOptions(fields["table_configuration"], object.options));
  return object;
}

}  // namespace

Result<CreateIngestionStatement> ReadIngestionDefinition(const YAML::Node& definition) {
  // Whether a table follows the log depends only on whether it has a cursor.
  TRY(CheckFields(definition, "ingestion_definition",
                  {"connection_name", "ingestion_gateway_id", "connector_type", "source_type", "objects",
                   "table_configuration", "source_configurations"}));
  if (!definition["connection_name"])
    return Fail(kInvalid, "ingestion_definition needs connection_name. No gateway stands between here and the source.");
  CreateIngestionStatement statement{.or_refresh = true,
                                     .connection = {definition["connection_name"].as<std::string>()}};
  for (const YAML::Node& entry : definition["objects"]) statement.objects.push_back(TRY(ReadObject(entry)));
  if (statement.objects.empty()) return Fail(kInvalid, "ingestion_definition needs its objects.");
  statement.schema = statement.objects[0].destination.value();
  statement.schema.parts.resize(2);
  TRY(AddOptions(definition["table_configuration"], statement.options));
  for (const YAML::Node& source : definition["source_configurations"])
    TRY(AddOptions(source["catalog"]["postgres"], statement.options));
  return statement;
}

}  // namespace lakeload
