#pragma once

#include <string>
#include <vector>

#include "delta/snapshot.h"

namespace lakeload {

/// Refuses a protocol under which even the log could be misread. Every Snapshot has passed this.
Status CheckLogReadable(const Protocol& protocol, const std::string& location);

/// Refuses, by name, whatever a write would have to honour and Lakeload cannot. Call it before writing data files.
/// Constraints, defaults and computed columns are the caller's to honour.
Status CheckWritable(const Snapshot& table);

/// Refuses properties that switch on a feature which Lakeload cannot honour.
Status CheckFeaturesInUse(const Properties& properties);

/// The lowest protocol, no lower than `current`, that the schema and the properties need or ask for.
Result<Protocol> RequiredProtocol(const Schema& schema, const Properties& properties, const Protocol& current = {});

/// Whether a commit's time is the one that it states, for every engine, rather than that of its file.
bool HasInCommitTimestamps(const Protocol& protocol, const Properties& properties);

/// The features that a protocol lists or implies, sorted.
std::vector<std::string> TableFeatures(const Protocol& protocol);

}  // namespace lakeload
