#include "catalog/principals.h"

#include <openssl/rand.h>
#include <openssl/sha.h>

#include <algorithm>

#include "base/text.h"
#include "catalog/sqlite_file.h"

namespace lakeload {
namespace {

std::string HashOf(std::string_view token) {
  std::string hash(SHA256_DIGEST_LENGTH, '\0');
  SHA256(reinterpret_cast<const uint8_t*>(token.begin()), token.size(), reinterpret_cast<uint8_t*>(hash.data()));
  return ToHex(hash);
}

std::vector<GrantRecord> ToGrants(const std::vector<Row>& rows) {
  std::vector<GrantRecord> grants;
  grants.reserve(rows.size());
  for (const Row& row : rows) grants.push_back({KindNamed(row[0].text()), row[1].text(), row[2].text(), row[3].text()});
  return grants;
}

TokenRecord ToToken(const Row& row) { return {row[0].text(), row[2].text(), row[3].integer(), row[4].integer()}; }

}  // namespace

Result<std::optional<bool>> Principals::IsGroup(const std::string& name) {
  const std::vector<Row> rows = TRY(catalog_.database().Run("SELECT is_group FROM principals WHERE name = ?", {name}));
  return rows.empty() ? std::nullopt : std::optional(rows[0][0].integer() != 0);
}

Result<std::vector<std::string>> Principals::List(bool groups) {
  std::vector<std::string> names;
  for (const Row& row :
       TRY(catalog_.database().Run("SELECT name FROM principals WHERE is_group = ? ORDER BY 1", {groups ? "1" : "0"})))
    names.push_back(row[0].text());
  return names;
}

Result<bool> Principals::Create(const std::string& name, bool is_group) {
  constexpr size_t kLongestName = 255;
  if (name.empty() || name.size() > kLongestName || Trim(name) != name || FindInvalidUtf8(name) ||
      std::ranges::any_of(name, [](char c) { return static_cast<uint8_t>(c) < ' '; }))
    return Fail("INVALID_PRINCIPAL_NAME",
                "A principal's name has 1 to 255 bytes, no control character, and no space at an end.");
  return !TRY(catalog_.database().Run("INSERT OR IGNORE INTO principals VALUES (?, ?) RETURNING 1",
                                      {name, is_group ? "1" : "0"}))
              .empty();
}

Status Principals::Drop(const std::string& name) {
  if (name == kAdministrator || name == kAdministrators || name == kEveryone)
    return Fail("INVALID_PRINCIPAL_NAME", "{} is built in.", QuoteName(name));
  SqliteFile& database = catalog_.database();
  return database.Transact([&]() -> Status {
    const std::vector<Row> owned = TRY(database.Run("SELECT kind, name FROM objects WHERE owner = ? LIMIT 1", {name}));
    if (!owned.empty()) {
      return Fail("PRINCIPAL_OWNS_OBJECTS", "{} owns the {} {}. Give that another owner first.", QuoteName(name),
                  owned[0][0].text(), QuoteName(owned[0][1].text()));
    }
    for (const char* rows :
         {"principals WHERE name = ?1", "members WHERE member = ?1 OR group_name = ?1", "grants WHERE principal = ?1",
          "dropped_grants WHERE principal = ?1", "tokens WHERE principal = ?1"})
      TRY(database.Run(Format("DELETE FROM {}", rows), {name}));
    // Or a later principal of that name would own them.
    TRY(database.Run("UPDATE dropped SET owner = ? WHERE owner = ?", {std::string(kAdministrator), name}));
    return {};
  });
}

Status Principals::SetMember(const std::string& group, const std::string& member, bool is_member) {
  TRY(catalog_.database().Run(is_member ? "INSERT OR IGNORE INTO members VALUES (?, ?)"
                                        : "DELETE FROM members WHERE member = ? AND group_name = ?",
                              {member, group}));
  return {};
}

Result<std::set<std::string>> Principals::Identities(const std::string& name) {
  constexpr std::string_view kClosure =
      "WITH RECURSIVE found(name) AS (VALUES (?), (?) UNION SELECT group_name FROM members JOIN found ON member = "
      "name) "
      "SELECT name FROM found";
  std::set<std::string> names;
  for (const Row& row : TRY(catalog_.database().Run(kClosure, {name, std::string(kEveryone)})))
    names.insert(row[0].text());
  return names;
}

Result<std::vector<GrantRecord>> Principals::GrantsTo(const std::string& principal) {
  return catalog_.database().Run("SELECT * FROM grants WHERE principal = ?", {principal}).transform(ToGrants);
}

Result<std::vector<GrantRecord>> Principals::GrantsOn(ObjectKind kind, const FullName& name) {
  return catalog_.database()
      .Run("SELECT * FROM grants WHERE kind = ? AND object = ? ORDER BY principal, privilege",
           {std::string(KindName(kind)), NameKey(name)})
      .transform(ToGrants);
}

Status Principals::Change(const std::vector<GrantRecord>& grants, bool revokes) {
  constexpr std::string_view kRevoke =
      "DELETE FROM grants WHERE kind = ?1 AND object = ?2 AND principal = ?3 AND "
      "(privilege = ?4 OR (?4 = 'ALL PRIVILEGES' AND privilege <> 'MANAGE'))";
  // A grant must not outlive an object that is dropped meanwhile, and pass to the next of that name.
  constexpr std::string_view kGrant =
      "INSERT OR IGNORE INTO grants SELECT ?1, ?2, ?3, ?4 WHERE ?2 = '' OR EXISTS "
      "(SELECT 1 FROM objects WHERE kind = ?1 AND ltrim(parent || '.' || name, '.') = ?2)";
  return catalog_.database().Transact([&]() -> Status {
    for (const GrantRecord& grant : grants)
      TRY(catalog_.database().Run(revokes ? kRevoke : kGrant,
                                  {std::string(KindName(grant.kind)), grant.object, grant.principal, grant.privilege}));
    return {};
  });
}

Result<std::string> Principals::CreateToken(const std::string& principal, int64_t now_micros, int64_t expires_micros) {
  std::string random(32, '\0');
  if (RAND_bytes(reinterpret_cast<uint8_t*>(random.data()), static_cast<int>(random.size())) != 1)
    return Fail("INTERNAL_ERROR", "The system gives no random numbers.");
  std::string token = "lake" + ToHex(random);
  const std::string hash = HashOf(token);
  TRY(catalog_.database().Run(
      "INSERT INTO tokens VALUES (?, ?, ?, ?, ?)",
      {hash.substr(0, 12), hash, principal, std::to_string(now_micros), std::to_string(expires_micros)}));
  return token;
}

Result<std::optional<TokenRecord>> Principals::FindToken(std::string_view token) {
  const std::vector<Row> rows = TRY(catalog_.database().Run("SELECT * FROM tokens WHERE hash = ?", {HashOf(token)}));
  return rows.empty() ? std::nullopt : std::optional(ToToken(rows[0]));
}

Result<std::vector<TokenRecord>> Principals::Tokens() {
  std::vector<TokenRecord> tokens;
  for (const Row& row : TRY(catalog_.database().Run("SELECT * FROM tokens ORDER BY created_micros")))
    tokens.push_back(ToToken(row));
  return tokens;
}

Result<bool> Principals::DeleteToken(const std::string& id) {
  return !TRY(catalog_.database().Run("DELETE FROM tokens WHERE id = ? RETURNING 1", {id})).empty();
}

}  // namespace lakeload
