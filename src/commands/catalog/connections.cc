#include "commands/catalog/connections.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "base/text.h"
#include "catalog/secrets.h"
#include "commands/commands.h"
#include "sources/registry.h"
#include "storage/path.h"

namespace lakeload {
namespace {

constexpr std::string_view kInvalid = "INVALID_OPTIONS";

std::vector<std::string> KeysIn(std::string_view list) {
  std::vector<std::string> keys;
  if (!list.empty())
    keys.assign_range(Split(list, ' ') | std::views::transform([](auto key) { return std::string(key); }));
  return keys;
}

// No message quotes an option, as a secret may stand in the place of its name.
Status CheckKeys(const ConnectionType& type, const std::map<std::string, std::string>& options) {
  std::vector<std::string> known = KeysIn(type.required);
  known.append_range(KeysIn(type.optional.value_or("")));
  for (const auto& [key, value] : options) {
    if (value.contains('\0')) return Fail(kInvalid, "An option cannot hold a NUL character.");
    if (!type.optional || std::ranges::contains(known, key)) continue;
    return Fail("INVALID_OPTIONS.UNKNOWN_OPTION", "A {} connection has only the options {}.{}", type.name,
                Join(known, ", "), Suggestion(key, known));
  }
  for (const std::string& key : KeysIn(type.required)) {
    if (!options.contains(key) || options.at(key).empty())
      return Fail(kInvalid, "A {} connection needs the option {}.", type.name, key);
  }
  return {};
}

}  // namespace

Result<const ConnectionType*> ConnectionTypeNamed(std::string_view name) {
  std::vector<std::string> names;
  for (const SourceKind* kind : AllSourceKinds()) {
    for (const ConnectionType& type : kind->connection_types) {
      if (EqualsIgnoreCase(name, names.emplace_back(type.name))) return &type;
    }
  }
  return Fail("CONNECTION_TYPE_NOT_SUPPORTED",
              "A connection's TYPE is one of {}. Any database with a driver can be adbc.", Join(names, ", "));
}

Result<Connection> ConnectionOf(const Resolver& resolver, std::string_view type, std::span<const SqlOption> options) {
  const ConnectionType& facts = *TRY(ConnectionTypeNamed(type));
  Connection connection{.type = std::string(facts.name), .is_trusted = resolver.RequireAdministrator("").has_value()};
  for (const auto& [key, value] : options) connection.options.emplace(ToLower(key.text), value.text);
  TRY(CheckKeys(facts, connection.options));
  if (facts.prepare != nullptr) TRY(facts.prepare(resolver, connection));
  return connection;
}

Result<CommandResult> DescribeConnections(const Catalog& catalog, std::span<const CatalogObject> objects) {
  CommandResult result{TextColumns({"name", "connection_type", "options", "owner", "comment"})};
  for (const CatalogObject& object : objects) {
    const Connection connection = TRY(ReadConnection(catalog.warehouse(), object));
    std::vector<std::string> shown;
    for (const std::string& key : KeysIn(TRY(ConnectionTypeNamed(connection.type))->shown)) {
      if (connection.options.contains(key)) shown.push_back(key + "=" + connection.options.at(key));
    }
    result.rows.push_back({connection.name, ToUpper(connection.type), Join(shown, ", "), object.owner, object.comment});
  }
  return result;
}

}  // namespace lakeload
