#pragma once

#include <optional>
#include <string_view>
#include <vector>

namespace lakeload {

struct UserRecord {
  std::string_view partition_key;
  std::string_view data;

  bool operator==(const UserRecord&) const = default;
};

/// The records that the Kinesis Producer Library has packed into these bytes, which they point into. Nothing for any
/// other bytes, which are then a record of their own.
std::optional<std::vector<UserRecord>> SplitAggregate(std::string_view bytes);

}  // namespace lakeload
