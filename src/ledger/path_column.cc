#include "ledger/path_column.h"

#include <nlohmann/json.hpp>

namespace lakeload {
namespace {

constexpr auto kStateId = "lakeload.load";

}  // namespace

std::string RememberedPathColumn(const Ledger& ledger) {
  const std::string name = nlohmann::json::parse(ledger.StateOf(kStateId)).value("pathColumn", "");
  const Schema& schema = ledger.table().schema();
  const std::optional<size_t> slot = FindField(schema, name);
  return slot && schema[*slot].type.Is(TypeKind::kString) ? name : "";
}

void RememberPathColumn(const std::string& column, StagedEntries& staged) {
  staged.states[kStateId] = nlohmann::json{{"pathColumn", column}}.dump();
}

}  // namespace lakeload
