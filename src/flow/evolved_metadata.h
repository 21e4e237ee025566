#pragma once

#include <string>
#include <vector>

#include "delta/snapshot.h"

namespace lakeload {

/// The metadata to write rows under, once the table has grown to this schema. A table that gets its first columns is
/// partitioned by `partition_by`, and with `widens` allows wider types later.
Result<Metadata> EvolvedMetadata(Metadata metadata, const Schema& schema, const std::vector<std::string>& partition_by,
                                 bool widens, Clock& clock);

}  // namespace lakeload
