#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <memory>
#include "catalog/catalog.h"
#include "catalog/gate.h"
#include "catalog/redactor.h"
#include "catalog/resolver.h"
#include "cloud/cloud_storage.h"

namespace lakeload {

/// The privileges that can be granted on this kind of object, for it or for what it holds.
std::vector<std::string> PrivilegesOn(ObjectKind kind);

/// One edge of lineage.
struct Feed {
  /// TABLE, VOLUME, EXTERNAL LOCATION, CONNECTION or PATH.
  std::string source_type;
  /// As NameKey gives them, or a path.
  std::string source;
  std::string target;
  int64_t last_micros = 0;
};

/// The one check of privileges. What it permits it also opens in the session's storage, with the keys that belong
/// there, until the statement ends.
class Authority {
 public:
  /// `user` is the session's principal. The others outlive this.
  Authority(Catalog& catalog, CloudStorage& storage, std::string user)
      : catalog_(catalog), storage_(storage), gate_(storage), user_(std::move(user)) {}

  /// For the session's statements.
  Storage& storage();
  [[nodiscard]] const std::string& user() const { return user_; }
  /// Between statements: forgets what was opened, and what is known of the grants.
  void Reset();
  /// For a statement that runs on, as a stream does. Each call of the result reads the grants again, and fails once a
  /// privilege, or a managed table or volume, is gone that the statement has used up to now.
  [[nodiscard]] std::function<Status()> Recheck();

  Result<const std::set<std::string>*> IdentitiesOf(const std::string& who);
  Result<bool> IsAdministrator(const std::string& who);
  /// `action` completes "Only an administrator may ...".
  Status RequireAdministrator(const std::string& who, std::string_view action);
  /// With USE CATALOG and USE SCHEMA on what holds the object. `OWNERSHIP` is a privilege too. The object need not
  /// exist.
  Status Require(const std::string& who, ObjectKind kind, const FullName& name, std::string_view privilege);
  /// Only those two.
  Status RequireParents(const std::string& who, const FullName& name);
  Result<bool> Has(const std::string& who, ObjectKind kind, const FullName& name, std::string_view privilege);
  /// Whether listings show the object.
  Result<bool> Sees(const std::string& who, ObjectKind kind, const FullName& name);
  /// Whether listings show it, and it may be brought back.
  Result<bool> Manages(const std::string& who, const DroppedObject& dropped);

  /// For a table, a view or a volume, whose folder it opens.
  Status Permit(const std::string& who, const CatalogObject& object, Use use);
  /// For a canonical path or glob. With `as_table` it is delta.`path`.
  Status PermitPath(const std::string& who, const std::string& path, Use use, bool as_table);
  /// For the folder of a managed table that is being created.
  Status OpenNewTable(const CatalogObject& table, const std::string& folder);
  /// For a managed folder that is being created or deleted, which needs the keys of the location that it lies in.
  Status OpenManagedFolder(const std::string& folder) { return Open(folder, /*writes=*/true); }
  /// Keys that a statement gives for a URL, itself or by a credential's name. They need no other authority.
  Status PermitKeys(const std::string& who, const std::string& url, Use use, CloudAccess keys,
                    const std::optional<FullName>& credential);
  Status PermitConnection(const std::string& who, const FullName& name);

  Result<std::optional<ExternalLocation>> LocationOf(const std::string& path);

  /// Stores that what the statement has read so far feeds the tables that it writes.
  Status RecordLineage(int64_t now_micros);
  Result<std::vector<Feed>> Lineage();

  /// Forks of the session share it.
  std::shared_ptr<Redactor> redactor = std::make_shared<Redactor>();

 private:
  struct Rights {
    std::set<std::string> identities;
    // Kind, object and privilege.
    std::set<std::tuple<ObjectKind, std::string, std::string>> grants;
  };

  struct Reliance {
    // Who, kind, object and privilege.
    std::set<std::tuple<std::string, ObjectKind, FullName, std::string>> privileges;
    // Who, and what for.
    std::map<std::string, std::string> administrators;
    // Managed tables and volumes, by their folders, which outlast a DROP.
    std::map<std::string, CatalogObject> managed;
  };

  Status Confirm(const Reliance& reliance);
  Result<const Rights*> RightsOf(const std::string& who);
  Result<bool> Owns(const Rights& rights, ObjectKind kind, const FullName& name);
  Status Demand(const std::string& who, ObjectKind kind, const FullName& name, std::string_view privilege);
  Status CheckHoldsNoObject(const std::string& who, const std::string& folder, Use use);
  Status Open(const std::string& folder, bool writes);

  Catalog& catalog_;
  CloudStorage& storage_;
  Gate gate_;
  std::string user_;

  // Of the running statement.
  std::map<std::string, Rights> rights_;
  std::map<std::pair<ObjectKind, FullName>, std::string> owners_;
  Reliance reliance_;
  // The folders that it gave keys for, and whether those may write.
  std::map<std::string, bool> keyed_;
  std::set<std::pair<std::string, std::string>> sources_;
  std::set<std::string> targets_;
};

}  // namespace lakeload
