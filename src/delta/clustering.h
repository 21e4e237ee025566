#pragma once

#include <string>
#include <vector>

#include "delta/snapshot.h"

// The columns by which OPTIMIZE orders a table's rows. The log has their physical names, in a domain.

namespace lakeload {

/// A column, or a field with the structs around it.
using ColumnPath = std::vector<std::string>;

/// In new metadata, it asks for the clustering that ClusteringToJson spells. It goes into the domain, and is not
/// stored.
inline constexpr auto kClusteringProperty = "clusteringColumns";
/// CLUSTER BY AUTO.
inline constexpr auto kAutoClusteringProperty = "clusterByAuto";

bool HasClusteringFeature(const Protocol& protocol);
/// By their present names. Empty for a table that is not clustered.
Result<std::vector<ColumnPath>> ClusteringOf(const Snapshot& table);
std::string ClusteringToJson(const std::vector<ColumnPath>& columns);

/// Checks the request in the metadata, which must have one, and gives the action that grants it.
Result<DomainMetadata> ClusteringDomain(const Metadata& metadata);

}  // namespace lakeload
