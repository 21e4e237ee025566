#include "catalog/secret_scopes.h"

#include <unistd.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "base/text.h"
#include "catalog/authority.h"
#include "catalog/secrets.h"

namespace lakeload {
namespace {

std::string VariableOf(std::string_view scope, std::string_view key) {
  std::string name = ToUpper(Format("LAKELOAD_SECRET_{}__{}", scope, key));
  std::ranges::replace_if(name, [](char c) { return !IsAsciiLetter(c) && !IsDigit(c); }, '_');
  return name;
}

struct Scope {
  std::map<std::string, std::string> values;
  bool is_environment = false;
};

Result<Scope> ReadScope(const Resolver& resolver, std::string_view name) {
  Catalog& catalog = resolver.catalog();
  if (const std::optional<CatalogObject> scope = TRY(catalog.Find(ObjectKind::kSecretScope, {ToLower(name)}))) {
    TRY(resolver.Require(scope->kind, scope->name, "READ SECRET"));
    return Scope{TRY(ReadScopeValues(catalog.warehouse(), scope->credential))};
  }
  Scope scope{.is_environment = true};
  if (!resolver.RequireAdministrator("")) return scope;
  const std::string prefix = VariableOf(name, "");
  for (char* const* entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const size_t equals = text.find('=');
    if (text.starts_with(prefix) && equals != std::string_view::npos)
      scope.values.emplace(ToLower(text.substr(prefix.size(), equals - prefix.size())), text.substr(equals + 1));
  }
  return scope;
}

}  // namespace

Result<std::optional<std::string>> FindScopedSecret(const Resolver& resolver, std::string_view scope,
                                                    std::string_view key) {
  const auto [values, is_environment] = TRY(ReadScope(resolver, scope));
  const auto found = values.find(
      ToLower(is_environment ? VariableOf(scope, key).substr(VariableOf(scope, "").size()) : std::string(key)));
  if (found == values.end()) return std::nullopt;
  resolver.authority().redactor->Add(found->second);
  return found->second;
}

Failure SecretNotFound(std::string_view scope, std::string_view key) {
  return Fail("SECRET_NOT_FOUND",
              "There is no secret {} in the scope {}. Add it with ALTER SECRET SCOPE or, without such a scope, set {}.",
              Quoted(key), Quoted(scope), VariableOf(scope, key));
}

Result<std::vector<std::string>> ListScopedSecrets(const Resolver& resolver, std::string_view scope) {
  const Scope found = TRY(ReadScope(resolver, scope));
  return std::ranges::to<std::vector>(found.values | std::views::keys);
}

}  // namespace lakeload
