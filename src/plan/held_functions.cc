#include "plan/held_functions.h"

#include <map>
#include <mutex>

namespace lakeload {
namespace {

struct Registry {
  std::mutex mutex;
  std::map<std::string, std::weak_ptr<const HeldFunction>> functions;
};

Registry& TheRegistry() {
  static Registry registry;
  return registry;
}

}  // namespace

std::shared_ptr<const HeldFunction> HoldFunction(HeldFunction function) {
  auto held = std::make_shared<const HeldFunction>(std::move(function));
  Registry& registry = TheRegistry();
  const std::scoped_lock lock(registry.mutex);
  std::erase_if(registry.functions, [](const auto& entry) { return entry.second.expired(); });
  registry.functions[held->name] = held;
  return held;
}

std::shared_ptr<const HeldFunction> FindHeldFunction(const std::string& name) {
  Registry& registry = TheRegistry();
  const std::scoped_lock lock(registry.mutex);
  const auto found = registry.functions.find(name);
  return found == registry.functions.end() ? nullptr : found->second.lock();
}

}  // namespace lakeload
