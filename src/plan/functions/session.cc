// Functions of who runs a statement, and of what it was given.

#include <pwd.h>
#include <unistd.h>
#include <array>
#include <atomic>

#include "base/random.h"
#include "base/text.h"
#include "catalog/authority.h"
#include "catalog/principals.h"
#include "catalog/secret_scopes.h"
#include "plan/functions/definition.h"
#include "plan/session_objects.h"

namespace lakeload {
namespace {

using enum TypeKind;

// The operating system's user, by number if it has no name.
std::string SystemUser() {
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 16384> texts{};
  getpwuid_r(geteuid(), &entry, texts.data(), texts.size(), &found);
  return found != nullptr ? entry.pw_name : std::to_string(geteuid());
}

Result<const PlanContext*> ContextOf(const Call& call) {
  if (call.context != nullptr) return call.context;
  return Fail("UNSUPPORTED_FEATURE", "Only a statement can call {}.", call.name);
}

// Inside a view too, this and the next are about whoever reads it.
Result<TypedExpr> BindUser(Call& call) {
  const std::string& user = TRY(ContextOf(call))->resolver.authority().user();
  return Constant(user == kAdministrator ? SystemUser() : user, kString);
}

Result<TypedExpr> BindMembership(Call& call) {
  Authority& authority = TRY(ContextOf(call))->resolver.authority();
  const auto is_member = [groups = *TRY(authority.IdentitiesOf(authority.user()))](In row) {
    return !row.IsNull(0) && groups.contains(ToLower(row.Text(0)));
  };
  return Computed(call, kBoolean, is_member, kTakesNulls);
}

Result<TypedExpr> BindSecret(Call& call) {
  const Value& scope = call.args[0].value;
  const Value& key = call.args[1].value;
  if (scope.is_null() || key.is_null()) return WrongType(call, scope.is_null() ? 0 : 1, "a name");
  const PlanContext& context = *TRY(ContextOf(call));
  context.shared->is_repeatable = false;
  const std::optional<std::string> value = TRY(FindScopedSecret(context.resolver, scope.text(), key.text()));
  if (!value && call.name == "secret") return SecretNotFound(scope.text(), key.text());
  return Constant(value ? Value(*value) : Value(), kString);
}

Result<TypedExpr> BindGetArgument(Call& call) {
  const PlanContext& context = *TRY(ContextOf(call));
  const std::string name = call.args[0].value.is_null() ? "" : call.args[0].value.text();
  if (context.objects == nullptr || context.is_stored) return TemporaryInStoredText("widget", name);
  if (const auto found = context.objects->arguments.find(name); found != context.objects->arguments.end())
    return Constant(found->second, kString);
  if (call.args.size() > 1) return call.args[1];
  return Fail("WIDGET_NOT_DEFINED", "There is no widget {}. Create it, or give it with --param NAME=VALUE.",
              Quoted(name));
}

Result<TypedExpr> BindIncreasingId(Call& call) {
  // Each executor, and each batch of a refresh, binds the call for itself. From random starts they stay apart.
  const auto first = TRY(ContextOf(call))->objects != nullptr ? 0 : static_cast<int64_t>(RandomBits() >> 2);
  const auto next = std::make_shared<std::atomic<int64_t>>(first);
  return Computed(call, kLong, [next](In) { return next->fetch_add(1); }, kVolatile);
}

constexpr auto kFunctions = std::to_array<Function>({
    {"current_user user session_user", "", BindUser},
    {"is_member is_account_group_member", "string", BindMembership},
    {"secret try_secret", "constant constant", BindSecret},
    {"getargument", "constant string?", BindGetArgument},
    {"monotonically_increasing_id", "", BindIncreasingId},
    {"spark_partition_id", "-> int", [](In) { return 0; }},
});

}  // namespace

Functions SessionFunctions() { return kFunctions; }

}  // namespace lakeload
