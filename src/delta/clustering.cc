#include "delta/clustering.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "delta/features.h"
#include "delta/log/log_segment.h"
#include "delta/schema/column_metadata.h"
#include "delta/schema/schema_json.h"
#include "delta/statistics/statistics.h"

namespace lakeload {
namespace {

using Json = nlohmann::json;

constexpr auto kDomain = "delta.clustering";
constexpr size_t kMostColumns = 4;

// Spark gives each column as a path, and the protocol's example as a name.
std::vector<ColumnPath> PathsOf(const Json& list) {
  std::vector<ColumnPath> paths;
  for (const Json& each : list.get_ref<const Json::array_t&>())
    paths.push_back(each.is_string() ? ColumnPath{each.get<std::string>()} : each.get<ColumnPath>());
  return paths;
}

Result<ColumnPath> PhysicalPath(const Schema& schema, const ColumnPath& path, const Properties& properties) {
  const std::string shown = QuoteName(Join(path, "."));
  ColumnPath physical;
  DataType type = DataType::Struct(schema);
  for (const std::string& name : path) {
    const std::optional<size_t> slot = FindField(type.children(), name);
    if (!slot || !type.Is(TypeKind::kStruct)) {
      return Fail("DELTA_COLUMN_NOT_FOUND_IN_SCHEMA", "CLUSTER BY names {}, which the table lacks.{}", shown,
                  Suggestion(name, FieldNames(type.children())));
    }
    const Field field = type.children()[*slot];
    physical.push_back(PhysicalName(field));
    type = field.type;
  }
  if (type.IsNested() || type.Is(TypeKind::kBoolean) || type.Is(TypeKind::kBinary)) {
    return Fail("DELTA_CLUSTERING_COLUMNS_DATATYPE_NOT_SUPPORTED",
                "Files have no bounds for {}, which is {}, so it cannot cluster a table.", shown, type.ToSql());
  }
  if (HasStatistics(schema, path, properties)) return physical;
  return Fail("DELTA_CLUSTERING_COLUMN_MISSING_STATS",
              "Files have no statistics for {}. Name it in the property delta.dataSkippingStatsColumns.", shown);
}

}  // namespace

bool HasClusteringFeature(const Protocol& protocol) {
  return std::ranges::contains(TableFeatures(protocol), "clustering");
}

Result<std::vector<ColumnPath>> ClusteringOf(const Snapshot& table) {
  std::vector<ColumnPath> paths;
  if (!HasClusteringFeature(table.protocol())) return paths;
  const std::vector<DomainMetadata> domains = TRY(table.ReconciledActions()).domains;
  const auto domain = std::ranges::find(domains, kDomain, &DomainMetadata::domain);
  if (domain == domains.end()) return paths;
  TRY(Catching(kCorruptLog, Format("The domain {} of the table at {} is damaged", kDomain, table.location()), [&] {
    paths = PathsOf(Json::parse(domain->configuration).at(kClusteringProperty));
    return Status();
  }));
  for (ColumnPath& path : paths) {
    const Schema* fields = &table.schema();
    for (std::string& name : path) {
      const auto field = std::ranges::find(*fields, name, PhysicalName);
      if (field == fields->end()) break;
      name = field->name;
      fields = &field->type.children();
    }
  }
  return paths;
}

std::string ClusteringToJson(const std::vector<ColumnPath>& columns) { return Json(columns).dump(); }

Result<DomainMetadata> ClusteringDomain(const Metadata& metadata) {
  const std::vector<ColumnPath> paths =
      TRY(Catching("DELTA_INVALID_TABLE_PROPERTY", "The property clusteringColumns is no list of columns", [&] {
        return Result<std::vector<ColumnPath>>(PathsOf(Json::parse(metadata.configuration.at(kClusteringProperty))));
      }));
  if (paths.size() > kMostColumns)
    return Fail("DELTA_CLUSTER_BY_INVALID_NUM_COLUMNS", "CLUSTER BY takes up to {} columns.", kMostColumns);
  if (!metadata.partition_columns.empty()) {
    return Fail("DELTA_CLUSTER_BY_WITH_PARTITIONED_BY",
                "A table that is clustered, or has been, cannot be partitioned, nor the reverse. Create a new one.");
  }
  const Schema schema = TRY(SchemaFromJson(metadata.schema_json));
  std::vector<ColumnPath> physical;
  for (const ColumnPath& path : paths) {
    ColumnPath next = TRY(PhysicalPath(schema, path, metadata.configuration));
    if (std::ranges::contains(physical, next))
      return Fail("COLUMN_ALREADY_EXISTS", "CLUSTER BY names {} twice.", QuoteName(Join(path, ".")));
    physical.push_back(std::move(next));
  }
  return DomainMetadata{kDomain, Json{{kClusteringProperty, physical}, {"domainName", kDomain}}.dump()};
}

}  // namespace lakeload
