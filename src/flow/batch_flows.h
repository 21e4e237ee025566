#pragma once

#include "flow/flow.h"

namespace lakeload {

// Flows whose query reads no stream. Each also commits a start over, if the flow has one, where it has no rows.

/// Loads the query's rows, unless the flow has done so before. Without a query, it only starts over.
Status RunOnce(const PlanContext& context, Engine& engine, const Snapshot& table, Flow flow);
/// AUTO CDC FROM SNAPSHOT: applies one snapshot for each new version or, without versions, one as of now.
Status RunSnapshots(const PlanContext& context, Engine& engine, const Snapshot& table, Flow flow);

/// As a SQL expression, the first column of the version of the last snapshot that the flow with this id has applied.
Result<std::optional<std::string>> LastSnapshotVersion(const Snapshot& table, const std::string& flow_id);

}  // namespace lakeload
