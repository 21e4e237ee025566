#pragma once

#include "catalog/catalog.h"
#include "machine.h"

namespace lakeload::simulation {

/// Runs the life of one table on a machine that was just reset. What went wrong is in the machine's state.
void RunStory(Machine& machine, Catalog& catalog);

/// The same for a table whose sources move, grow and are overwritten while loads overlap.
void RunSourcesStory(Machine& machine, Catalog& catalog);

/// The same for a table that a stream appends or upserts into, from files or from a table, while MERGE changes it.
void RunFlowsStory(Machine& machine, Catalog& catalog);

/// The same for a streaming table with AUTO CDC, DISTINCT or an aggregate.
void RunSinksStory(Machine& machine, Catalog& catalog);

}  // namespace lakeload::simulation
