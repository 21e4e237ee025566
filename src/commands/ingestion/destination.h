#pragma once

#include "commands/flows/refresher.h"
#include "commands/ingestion/definition.h"

// The tables that an ingestion pipeline fills. Each context is the pipeline's own.

namespace lakeload {

/// Nothing if it does not exist yet. Fails if the name is another's.
Result<std::optional<OpenedTable>> FindDestination(const CommandContext& context, const IngestionPipeline& pipeline,
                                                   const IngestedTable& table);

/// Creates the table, and its schema, or gives it its present definition. One that is read by queries is also
/// refreshed, or with `is_full` started over.
Status DefineDestination(const CommandContext& context, const IngestionPipeline& pipeline, const IngestedTable& table,
                         bool is_full, FlowCounts& counts);

/// Whether the flow that DefineDestination would give it can be parsed, and its options make sense.
Status CheckDestination(const CommandContext& context, const IngestionPipeline& pipeline, const IngestedTable& table);

/// `a, b`, for SQL.
std::string NameList(std::span<const std::string> names);

}  // namespace lakeload
