#pragma once

#include <memory>
#include <string>
#include <vector>

#include "types/arrays.h"

namespace lakeload {

/// Rows that the embedding program keeps in memory. Its queries read them as `held_rows('key')`.
struct HeldRows {
  std::string key;
  Schema schema;
  std::vector<BatchPtr> batches;
};

/// Gives the rows a random key, which finds them for as long as they live.
std::shared_ptr<const HeldRows> HoldRows(Schema schema, std::vector<BatchPtr> batches);
/// Null if they are gone.
std::shared_ptr<const HeldRows> FindHeldRows(const std::string& key);

}  // namespace lakeload
