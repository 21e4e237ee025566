#pragma once

#include <span>
#include <string>
#include <string_view>

#include "delta/log/action_codec.h"
#include "delta/snapshot.h"

namespace lakeload {

/// The class of the error for a checkpoint that storage gives, but not as it was written.
inline constexpr ErrorClass kCorruptCheckpoint{"DELTA_CHECKPOINT_CORRUPT", ErrorKind::kCorruptFile};

/// Reads the files of one checkpoint, given by their names in the log folder. Statistics that it holds only as structs
/// become JSON, for the columns of `schema`, which is marked for reading.
Result<Actions> ReadCheckpoint(Storage& storage, const std::string& location, std::span<const std::string> names,
                               ActionScope scope, const Schema& schema);

/// Whether a table with these properties wants a checkpoint of this version.
bool IsCheckpointDue(const Properties& properties, int64_t version);

/// Writes a classic checkpoint, which appears whole or not at all.
Status WriteCheckpoint(const Snapshot& table);

}  // namespace lakeload
