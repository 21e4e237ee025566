#include "plan/held_rows.h"

#include <map>
#include <mutex>

#include "base/random.h"

namespace lakeload {
namespace {

struct Registry {
  std::mutex mutex;
  std::map<std::string, std::weak_ptr<const HeldRows>> rows;
};

// Shared with the rows, which may outlive static objects.
std::shared_ptr<Registry> TheRegistry() {
  static const auto kRegistry = std::make_shared<Registry>();
  return kRegistry;
}

}  // namespace

std::shared_ptr<const HeldRows> HoldRows(Schema schema, std::vector<BatchPtr> batches) {
  const std::shared_ptr<Registry> registry = TheRegistry();
  const auto forget = [registry](const HeldRows* rows) {
    const std::unique_ptr<const HeldRows> owned(rows);
    const std::scoped_lock lock(registry->mutex);
    registry->rows.erase(rows->key);
  };
  std::shared_ptr<const HeldRows> held(new HeldRows{NewUuid(), std::move(schema), std::move(batches)}, forget);
  const std::scoped_lock lock(registry->mutex);
  registry->rows.emplace(held->key, held);
  return held;
}

std::shared_ptr<const HeldRows> FindHeldRows(const std::string& key) {
  const std::shared_ptr<Registry> registry = TheRegistry();
  const std::scoped_lock lock(registry->mutex);
  const auto found = registry->rows.find(key);
  return found == registry->rows.end() ? nullptr : found->second.lock();
}

}  // namespace lakeload
