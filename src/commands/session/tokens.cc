// The calls of Session that manage and check the server's tokens.

#include <algorithm>

#include "base/text.h"
#include "catalog/principals.h"
#include "commands/session/state.h"

namespace lakeload {
namespace {

Result<Principals> PrincipalsOf(SessionState& session) {
  session.authority.Reset();
  TRY(session.resolver.RequireAdministrator("manage tokens"));
  return Principals(*session.catalog);
}

}  // namespace

Result<std::string> Session::CreateToken(const std::string& principal, std::optional<int64_t> lifetime_micros) {
  Principals principals = TRY(PrincipalsOf(*state_));
  const std::string name = ToLower(principal);
  TRY(principals.Create(name, /*is_group=*/false));
  if (TRY(principals.IsGroup(name)) != false)
    return Fail("INVALID_PRINCIPAL_NAME", "{} is a group, and a token is for a user.", QuoteName(name));
  const int64_t now = state_->env.clock.NowMicros();
  return principals.CreateToken(name, now,
                                lifetime_micros ? now + std::clamp<int64_t>(*lifetime_micros, 0, INT64_MAX - now) : 0);
}

Result<std::vector<TokenInfo>> Session::ListTokens() {
  std::vector<TokenInfo> tokens;
  for (const TokenRecord& token : TRY(TRY(PrincipalsOf(*state_)).Tokens()))
    tokens.push_back({token.id, token.principal, token.created_micros,
                      token.expires_micros != 0 ? std::optional(token.expires_micros) : std::nullopt});
  return tokens;
}

Status Session::RevokeToken(const std::string& id) {
  // The message does not repeat the id, as the user may have given the token itself.
  return TRY(TRY(PrincipalsOf(*state_)).DeleteToken(id)) ? Status() : Fail("TOKEN_NOT_FOUND", "No token has that id.");
}

Result<std::optional<std::string>> Session::Authenticate(std::string_view token) {
  const std::optional<TokenRecord> found = TRY(TRY(PrincipalsOf(*state_)).FindToken(token));
  if (!found || (found->expires_micros != 0 && found->expires_micros <= state_->env.clock.NowMicros()))
    return std::nullopt;
  return found->principal;
}

}  // namespace lakeload
