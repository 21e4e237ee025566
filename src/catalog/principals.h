#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "catalog/catalog.h"

namespace lakeload {

/// Whoever runs Lakeload on the warehouse's files. It and the members of kAdministrators may do anything.
inline constexpr std::string_view kAdministrator = "admin";
inline constexpr std::string_view kAdministrators = "admins";
/// Every principal is in this group.
inline constexpr std::string_view kEveryone = "account users";

struct GrantRecord {
  ObjectKind kind = ObjectKind::kTable;
  /// As NameKey gives it.
  std::string object;
  std::string principal;
  std::string privilege;
};

struct TokenRecord {
  std::string id;
  std::string principal;
  int64_t created_micros = 0;
  /// 0 for never.
  int64_t expires_micros = 0;
};

/// The catalog's users, groups, grants and tokens. It checks no one's right to change them. Names are in lower case.
class Principals {
 public:
  explicit Principals(Catalog& catalog) : catalog_(catalog) {}

  /// Nothing if there is no such principal.
  Result<std::optional<bool>> IsGroup(const std::string& name);
  Result<std::vector<std::string>> List(bool groups);
  /// False if the name is taken.
  Result<bool> Create(const std::string& name, bool is_group);
  /// With its grants, memberships and tokens. Fails while it owns something.
  Status Drop(const std::string& name);
  Status SetMember(const std::string& group, const std::string& member, bool is_member);
  /// The principal itself, and each group that it is in, directly or not.
  Result<std::set<std::string>> Identities(const std::string& name);

  Result<std::vector<GrantRecord>> GrantsTo(const std::string& principal);
  Result<std::vector<GrantRecord>> GrantsOn(ObjectKind kind, const FullName& name);
  /// All of them or none. Revoking ALL PRIVILEGES takes the single ones too, but for MANAGE.
  Status Change(const std::vector<GrantRecord>& grants, bool revokes);

  /// Only its hash is kept.
  Result<std::string> CreateToken(const std::string& principal, int64_t now_micros, int64_t expires_micros);
  Result<std::optional<TokenRecord>> FindToken(std::string_view token);
  Result<std::vector<TokenRecord>> Tokens();
  /// False if there is none.
  Result<bool> DeleteToken(const std::string& id);

 private:
  Catalog& catalog_;
};

}  // namespace lakeload
