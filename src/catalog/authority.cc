#include "catalog/authority.h"

#include <algorithm>

#include "base/text.h"
#include "catalog/principals.h"
#include "catalog/secrets.h"
#include "catalog/sqlite_file.h"
#include "cloud/sftp_settings.h"
#include "storage/glob.h"
#include "storage/path.h"

namespace lakeload {
namespace {

constexpr std::string_view kManage = "MANAGE";
constexpr std::string_view kOwnership = "OWNERSHIP";

// The object, then its schema and its catalog, whose grants reach it.
std::vector<std::pair<ObjectKind, FullName>> Lineup(ObjectKind kind, FullName name) {
  std::vector<std::pair<ObjectKind, FullName>> objects = {{kind, name}};
  while (name.size() > 1) {
    name.pop_back();
    objects.emplace_back(name.size() == 1 ? ObjectKind::kCatalog : ObjectKind::kSchema, name);
  }
  return objects;
}

bool Writes(Use use) { return use >= Use::kWrite; }

// The folder above the first wildcard, but no higher than `top`.
std::string FixedPart(std::string path, std::string_view top) {
  while (path.size() > top.size() && Glob::HasWildcards(std::string_view(path).substr(top.size())))
    path = ParentPath(path);
  return path;
}

// The connection that reaches this server as this user: the first that `who` may use, or else one to be refused.
Result<Connection> SftpConnectionFor(Authority& authority, Catalog& catalog, const std::string& who,
                                     const std::string& server) {
  std::optional<Connection> found;
  for (const CatalogObject& object : TRY(catalog.List(ObjectKind::kConnection, {}))) {
    Connection connection = TRY(ReadConnection(catalog.warehouse(), object));
    if (connection.type != "sftp" || TRY(SftpSettings::Of(connection.options)).Url() != server) continue;
    if (TRY(authority.Has(who, ObjectKind::kConnection, object.name, "USE CONNECTION"))) return connection;
    found = std::move(connection);
  }
  if (found) return *std::move(found);
  return Fail("CONNECTION_NOT_FOUND",
              "No connection has the user, host and port of {}. Write CREATE CONNECTION name TYPE sftp OPTIONS (host "
              "..., user ..., ...) first.",
              server);
}

}  // namespace

std::vector<std::string> PrivilegesOn(ObjectKind kind) {
  const std::string table = "SELECT,MODIFY,REFRESH";
  const std::string volume = "READ VOLUME,WRITE VOLUME";
  const std::string schema =
      Format("USE SCHEMA,CREATE TABLE,CREATE VOLUME,CREATE MATERIALIZED VIEW,{},{}", table, volume);
  const std::string files = "READ FILES,WRITE FILES";
  std::string list;
  switch (kind) {
    case ObjectKind::kCatalog: list = "USE CATALOG,CREATE SCHEMA,BROWSE," + schema; break;
    case ObjectKind::kSchema: list = schema; break;
    case ObjectKind::kTable: list = table; break;
    case ObjectKind::kVolume: list = volume; break;
    case ObjectKind::kLocation:
      list = files + ",CREATE EXTERNAL TABLE,CREATE EXTERNAL VOLUME,CREATE MANAGED STORAGE,BROWSE";
      break;
    case ObjectKind::kCredential: list = files + ",CREATE EXTERNAL LOCATION"; break;
    case ObjectKind::kConnection: list = "USE CONNECTION"; break;
    case ObjectKind::kSecretScope: list = "READ SECRET,WRITE SECRET"; break;
    case ObjectKind::kIngestionPipeline: list = "REFRESH"; break;
    case ObjectKind::kMetastore:
      return {"CREATE CATALOG", "CREATE CONNECTION", "CREATE EXTERNAL LOCATION", "CREATE SECRET SCOPE",
              "CREATE STORAGE CREDENTIAL"};
  }
  if (kind <= ObjectKind::kVolume) list += ",APPLY TAG";
  list += ",ALL PRIVILEGES,MANAGE";
  const std::vector<std::string_view> names = Split(list, ',');
  return {names.begin(), names.end()};
}

Storage& Authority::storage() {
  if (user_ == kAdministrator) return storage_;
  return gate_;
}

void Authority::Reset() {
  storage_.ForgetAccess();
  gate_.Shut();
  rights_.clear();
  owners_.clear();
  reliance_ = {};
  keyed_.clear();
  sources_.clear();
  targets_.clear();
}

std::function<Status()> Authority::Recheck() {
  return [this, reliance = reliance_] { return Confirm(reliance); };
}

Status Authority::Confirm(const Reliance& reliance) {
  rights_.clear();
  owners_.clear();
  for (const auto& [folder, object] : reliance.managed) {
    if (!TRY(catalog_.Holding(folder)).empty()) continue;
    return Fail(object.kind == ObjectKind::kTable ? kTableNotFound : "UC_VOLUME_NOT_FOUND",
                "The {} {} has been dropped.", KindName(object.kind), SpellName(object.name));
  }
  for (const auto& [who, action] : reliance.administrators) TRY(RequireAdministrator(who, action));
  for (const auto& [who, kind, name, privilege] : reliance.privileges) {
    // What was to be created has been, and a name that is gone has no grants to compare.
    if (who == kAdministrator || privilege.starts_with("CREATE ") || name.empty() || !TRY(catalog_.Find(kind, name)))
      continue;
    TRY(Demand(who, kind, name, privilege));
  }
  return {};
}

Result<const Authority::Rights*> Authority::RightsOf(const std::string& who) {
  if (const auto known = rights_.find(who); known != rights_.end()) return &known->second;
  Principals principals(catalog_);
  Rights rights{TRY(principals.Identities(who))};
  for (const std::string& identity : rights.identities) {
    for (const GrantRecord& grant : TRY(principals.GrantsTo(identity)))
      rights.grants.emplace(grant.kind, grant.object, grant.privilege);
  }
  return &(rights_[who] = std::move(rights));
}

Result<const std::set<std::string>*> Authority::IdentitiesOf(const std::string& who) {
  return &TRY(RightsOf(who))->identities;
}

Result<bool> Authority::IsAdministrator(const std::string& who) {
  return who == kAdministrator || TRY(RightsOf(who))->identities.contains(std::string(kAdministrators));
}

Status Authority::RequireAdministrator(const std::string& who, std::string_view action) {
  if (!TRY(IsAdministrator(who)))
    return Fail(kPermissionDenied, "Only an administrator may {}, and {} is none.", action, QuoteName(who));
  reliance_.administrators.emplace(who, action);
  return {};
}

Result<bool> Authority::Owns(const Rights& rights, ObjectKind kind, const FullName& name) {
  if (name.empty()) return false;
  std::string& owner = owners_[{kind, name}];
  if (owner.empty()) owner = TRY(catalog_.Find(kind, name)).value_or(CatalogObject{.owner = ""}).owner;
  return rights.identities.contains(owner);
}

Result<bool> Authority::Has(const std::string& who, ObjectKind kind, const FullName& name, std::string_view privilege) {
  if (TRY(IsAdministrator(who))) return true;
  const Rights& rights = *TRY(RightsOf(who));
  if (TRY(Owns(rights, kind, name))) return true;
  if (privilege == kOwnership) return false;
  for (const auto& [holder_kind, holder] : Lineup(kind, name)) {
    if (rights.grants.contains({holder_kind, NameKey(holder), std::string(privilege)})) return true;
    // A parent's owner manages its children, but needs grants to read them.
    if (privilege == kManage ? TRY(Owns(rights, holder_kind, holder))
                             : rights.grants.contains({holder_kind, NameKey(holder), "ALL PRIVILEGES"}))
      return true;
  }
  return false;
}

Status Authority::Demand(const std::string& who, ObjectKind kind, const FullName& name, std::string_view privilege) {
  if (TRY(Has(who, kind, name, privilege))) {
    reliance_.privileges.emplace(who, kind, name, privilege);
    return {};
  }
  return Fail(kPermissionDenied, "{} does not have {} on the {}{}{}.", QuoteName(who), privilege, KindName(kind),
              name.empty() ? "" : " ", SpellName(name));
}

Status Authority::RequireParents(const std::string& who, const FullName& name) {
  if (name.size() > 1) TRY(Demand(who, ObjectKind::kCatalog, {name[0]}, "USE CATALOG"));
  if (name.size() > 2) TRY(Demand(who, ObjectKind::kSchema, {name[0], name[1]}, "USE SCHEMA"));
  return {};
}

Status Authority::Require(const std::string& who, ObjectKind kind, const FullName& name, std::string_view privilege) {
  // Whoever manages a parent could grant themselves its use.
  const bool manages_parent =
      privilege == kManage && name.size() > 1 && TRY(Has(who, ObjectKind::kCatalog, {name[0]}, kManage));
  if (!manages_parent) TRY(RequireParents(who, name));
  return Demand(who, kind, name, privilege);
}

Result<bool> Authority::Sees(const std::string& who, ObjectKind kind, const FullName& name) {
  if (TRY(IsAdministrator(who))) return true;
  if (kind <= ObjectKind::kVolume && TRY(Has(who, ObjectKind::kCatalog, {name[0]}, "BROWSE"))) return true;
  if (!RequireParents(who, name)) return false;
  for (const std::string& privilege : PrivilegesOn(kind)) {
    if (TRY(Has(who, kind, name, privilege))) return true;
  }
  return false;
}

Result<bool> Authority::Manages(const std::string& who, const DroppedObject& dropped) {
  if (TRY(IsAdministrator(who))) return true;
  const std::set<std::string>& identities = TRY(RightsOf(who))->identities;
  const auto is_own = [&](const std::string& principal) { return identities.contains(principal); };
  if (is_own(dropped.object.owner) || std::ranges::any_of(dropped.managers, is_own)) return true;
  for (const auto& [kind, name] : Lineup(ObjectKind::kSchema, {dropped.object.name[0], dropped.object.name[1]})) {
    // Whoever creates a schema or catalog anew gains nothing over what an earlier one of that name held.
    const std::optional<CatalogObject> parent = TRY(catalog_.Find(kind, name));
    if (parent && parent->created_millis <= dropped.dropped_millis && TRY(Has(who, kind, name, kManage))) return true;
  }
  return false;
}

Result<std::optional<ExternalLocation>> Authority::LocationOf(const std::string& path) {
  for (const CatalogObject& object : TRY(catalog_.List(ObjectKind::kLocation, {}))) {
    if (!IsWithin(path, object.location)) continue;
    ExternalLocation location{object.name[0], object.location, object.queue};
    if (!object.credential.empty())
      location.access = TRY(
          ReadSecret(catalog_.warehouse(), TRY(catalog_.Get(ObjectKind::kCredential, {object.credential})).credential));
    return location;
  }
  return std::nullopt;
}

Status Authority::Open(const std::string& folder, bool writes) {
  gate_.Allow(folder, writes);
  if (!IsUrl(folder)) return {};
  // What a statement reads under its own keys must not become readable by a location's.
  for (const auto& [keyed, may_write] : keyed_) {
    if (IsWithin(folder, keyed) && (may_write || !writes)) return {};
  }
  const std::optional<ExternalLocation> location = TRY(LocationOf(folder));
  storage_.UseAccess(folder, location ? location->access : CloudAccess());
  return {};
}

Status Authority::Permit(const std::string& who, const CatalogObject& object, Use use) {
  const auto require = [&](std::string_view privilege) { return Require(who, object.kind, object.name, privilege); };
  const bool is_volume = object.kind == ObjectKind::kVolume;
  if (use == Use::kNone) return {};
  if (use == Use::kManage || use == Use::kOwn || use == Use::kRefresh) {
    TRY(require(use == Use::kManage ? kManage : use == Use::kOwn ? kOwnership : "REFRESH"));
  } else if (use != Use::kDescribe || is_volume || !TRY(Sees(who, object.kind, object.name))) {
    if (use == Use::kWrite) TRY(require(is_volume ? "WRITE VOLUME" : "MODIFY"));
    TRY(require(is_volume ? "READ VOLUME" : "SELECT"));
  }
  if (object.view) return {};
  if (!object.external) reliance_.managed.emplace(object.location, object);
  if (use == Use::kRead) sources_.emplace(is_volume ? "VOLUME" : "TABLE", NameKey(object.name));
  if (Writes(use) && !is_volume) targets_.insert(NameKey(object.name));
  return Open(TRY(storage_.Canonical(object.location)), Writes(use));
}

Status Authority::OpenNewTable(const CatalogObject& table, const std::string& folder) {
  targets_.insert(NameKey(table.name));
  return table.external ? Status() : Open(folder, true);
}

// Their files have grants of their own.
Status Authority::CheckHoldsNoObject(const std::string& who, const std::string& folder, Use use) {
  if (TRY(IsAdministrator(who))) return {};
  for (const CatalogObject& object : TRY(catalog_.ExternalObjects())) {
    if (!IsWithin(folder, object.location) && (use == Use::kDescribe || !IsWithin(object.location, folder))) continue;
    return Fail(kPermissionDenied,
                "{} overlaps the files of a {}, which only its name or its own path reaches, with {}.", folder,
                KindName(object.kind), object.kind == ObjectKind::kTable ? "SELECT" : "READ VOLUME");
  }
  return {};
}

Status Authority::PermitPath(const std::string& who, const std::string& path, Use use, bool as_table) {
  if (use == Use::kNone) return {};
  if (path.starts_with(kSftpScheme)) {
    if (Writes(use)) return SftpIsReadOnly();
    const std::string server(CloudUrl::Of(path).bucket_url);
    const Connection connection = TRY(SftpConnectionFor(*this, catalog_, who, server));
    TRY(PermitConnection(who, {connection.name}));
    gate_.Allow(server, /*writes=*/false);
    storage_.UseAccess(server, {.sftp = connection.options});
    return {};
  }
  for (const auto& [keyed, may_write] : keyed_) {
    if (IsWithin(path, keyed) && (may_write || !Writes(use)) && use < Use::kCreateTable) return {};
  }
  const bool is_administrator = TRY(IsAdministrator(who));
  for (const CatalogObject& object : TRY(catalog_.Holding(path))) {
    if (use >= Use::kCreateTable) break;
    if (object.kind == ObjectKind::kVolume) return Permit(who, object, Writes(use) ? Use::kWrite : use);
    if (as_table && object.location == path) return Permit(who, object, use);
  }
  const std::optional<ExternalLocation> location = TRY(LocationOf(path));
  const std::string folder = FixedPart(path, location ? location->url : "");
  std::string_view privilege = Writes(use) ? "WRITE FILES" : "READ FILES";
  if (use >= Use::kCreateTable)
    privilege = use == Use::kCreateTable ? "CREATE EXTERNAL TABLE" : "CREATE EXTERNAL VOLUME";
  if (!location && !is_administrator) {
    return Fail(kPermissionDenied, "{} does not have {} on the path, as it lies in no external location.",
                QuoteName(who), privilege);
  }
  if (!location) reliance_.administrators.emplace(who, "use a path that lies in no external location");
  if (!location && use == Use::kCreateVolume && IsUrl(path))
    return Fail("EXTERNAL_LOCATION_DOES_NOT_EXIST",
                "A volume at {} must lie in an external location. Write CREATE EXTERNAL LOCATION first.", path);
  if (location) {
    TRY(Demand(who, ObjectKind::kLocation, {location->name}, privilege));
    if (use < Use::kCreateTable) TRY(Demand(who, ObjectKind::kLocation, {location->name}, "READ FILES"));
  }
  TRY(CheckHoldsNoObject(who, folder, use));
  if (use == Use::kRead) sources_.emplace(location ? "EXTERNAL LOCATION" : "PATH", location ? location->name : folder);
  return Open(folder, Writes(use));
}

Status Authority::PermitKeys(const std::string& who, const std::string& url, Use use, CloudAccess keys,
                             const std::optional<FullName>& credential) {
  const std::string folder = FixedPart(url, CloudUrl::Of(url).bucket_url);
  if (url.starts_with(kSftpScheme)) return keys.CheckFits(Cloud::kSftp);
  const std::string customer_key = keys.customer_key;
  if (credential) {
    const CatalogObject stored = TRY(catalog_.Get(ObjectKind::kCredential, *credential));
    TRY(Demand(who, ObjectKind::kCredential, *credential, Writes(use) ? "WRITE FILES" : "READ FILES"));
    TRY(CheckHoldsNoObject(who, folder, use));
    keys = TRY(ReadSecret(catalog_.warehouse(), stored.credential));
    TRY(keys.CheckFits(CloudUrl::Of(url).cloud));
  } else if (!keys.HasKeys()) {
    TRY(PermitPath(who, url, use, Writes(use)));
    keys = TRY(LocationOf(url)).value_or(ExternalLocation()).access;
  } else if (!keys.gcp_key.empty()) {
    TRY(RequireAdministrator(who, "give a key of Google's, which names the server that checks it"));
  }
  keys.customer_key = customer_key;
  if (use == Use::kRead) sources_.emplace("PATH", folder);
  keyed_[folder] |= Writes(use);
  gate_.Allow(folder, Writes(use));
  storage_.UseAccess(folder, std::move(keys));
  return {};
}

Status Authority::PermitConnection(const std::string& who, const FullName& name) {
  TRY(Demand(who, ObjectKind::kConnection, name, "USE CONNECTION"));
  sources_.emplace("CONNECTION", NameKey(name));
  return {};
}

Status Authority::RecordLineage(int64_t now_micros) {
  // Most statements repeat what is known, and then write nothing.
  constexpr int64_t kPrecisionMicros = 60'000'000;
  SqliteFile& database = catalog_.database();
  for (const std::string& target : targets_) {
    for (const auto& [type, source] : sources_) {
      if (type == "TABLE" && source == target) continue;
      std::vector<std::string> row = {target, type, source, std::to_string(now_micros - kPrecisionMicros)};
      if (!TRY(database.Run(
                   "SELECT 1 FROM lineage WHERE target = ? AND source_type = ? AND source = ? AND last_micros > ?",
                   row))
               .empty())
        continue;
      row.back() = std::to_string(now_micros);
      TRY(database.Run("INSERT OR REPLACE INTO lineage VALUES (?, ?, ?, ?)", row));
    }
  }
  return {};
}

Result<std::vector<Feed>> Authority::Lineage() {
  std::vector<Feed> feeds;
  for (const Row& row : TRY(catalog_.database().Run("SELECT * FROM lineage ORDER BY 1, 2, 3")))
    feeds.push_back({row[1].text(), row[2].text(), row[0].text(), row[3].integer()});
  return feeds;
}

}  // namespace lakeload
