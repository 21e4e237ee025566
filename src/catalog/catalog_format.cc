// The tables of the catalog's database, and the steps from each version of them to the next.

#include <array>

#include "catalog/catalog.h"
#include "catalog/sqlite_file.h"

namespace lakeload {
namespace {

constexpr int64_t kFormatVersion = 4;

// `parent` is a full name with dots between its parts, which hold none. `location` is relative to the warehouse where
// the folder is managed. The trash holds the managed folders of dropped objects until they are deleted, so that a kill
// strands none.
constexpr std::array kTables = {
    "CREATE TABLE objects (kind TEXT NOT NULL, parent TEXT NOT NULL, name TEXT NOT NULL, location TEXT NOT NULL, "
    "external INTEGER NOT NULL, comment TEXT NOT NULL, created_millis INTEGER NOT NULL, "
    "view_sql TEXT NOT NULL, view_schema TEXT NOT NULL, view_columns TEXT NOT NULL, "
    "PRIMARY KEY (kind, parent, name)) STRICT",
    "CREATE TABLE trash (location TEXT PRIMARY KEY) STRICT"};

// From version 1 to 2. A new catalog goes the same way. `object`, `target` and a `source` that is no path are NameKeys.
constexpr std::array kGovernance = {
    // Version 1 has the absolute paths of managed tables, which end in a UUID.
    "UPDATE objects SET location = 'tables/' || substr(location, -36) WHERE NOT external AND location LIKE '/%'",
    "UPDATE OR REPLACE trash SET location = 'tables/' || substr(location, -36) WHERE location LIKE '/%'",
    "ALTER TABLE objects ADD COLUMN owner TEXT NOT NULL DEFAULT 'admin'",
    "ALTER TABLE objects ADD COLUMN credential TEXT NOT NULL DEFAULT ''",
    "ALTER TABLE objects ADD COLUMN queue TEXT NOT NULL DEFAULT ''",
    "CREATE INDEX objects_by_location ON objects (location)",
    "CREATE TABLE principals (name TEXT PRIMARY KEY, is_group INTEGER NOT NULL) STRICT",
    "INSERT INTO principals VALUES ('admin', 0), ('admins', 1), ('account users', 1)",
    "CREATE TABLE members (member TEXT, group_name TEXT, PRIMARY KEY (member, group_name)) STRICT",
    "CREATE TABLE grants (kind TEXT, object TEXT, principal TEXT, privilege TEXT, "
    "PRIMARY KEY (kind, object, principal, privilege)) STRICT",
    "CREATE INDEX grants_by_principal ON grants (principal)",
    "CREATE TABLE tokens (id TEXT PRIMARY KEY, hash TEXT UNIQUE NOT NULL, principal TEXT NOT NULL, "
    "created_micros INTEGER NOT NULL, expires_micros INTEGER NOT NULL) STRICT",
    "CREATE TABLE lineage (target TEXT, source_type TEXT, source TEXT, last_micros INTEGER NOT NULL, "
    "PRIMARY KEY (target, source_type, source)) STRICT"};

// From version 2 to 3. `dropped` has the columns of `objects`, and two more.
constexpr std::array kUndrop = {
    "CREATE TABLE dropped (kind TEXT NOT NULL, parent TEXT NOT NULL, name TEXT NOT NULL, location TEXT NOT NULL, "
    "external INTEGER NOT NULL, comment TEXT NOT NULL, created_millis INTEGER NOT NULL, "
    "view_sql TEXT NOT NULL, view_schema TEXT NOT NULL, view_columns TEXT NOT NULL, "
    "owner TEXT NOT NULL, credential TEXT NOT NULL, queue TEXT NOT NULL, "
    "id TEXT PRIMARY KEY, dropped_millis INTEGER NOT NULL) STRICT",
    "CREATE INDEX dropped_by_time ON dropped (dropped_millis)",
    "CREATE TABLE dropped_grants (id TEXT, principal TEXT, privilege TEXT, "
    "PRIMARY KEY (id, principal, privilege)) STRICT"};

// From version 3 to 4. The attributes of a dropped object have the kind `dropped`, and its id for a name.
constexpr std::string_view kAttributes =
    "CREATE TABLE attributes (kind TEXT, object TEXT, column_name TEXT, type TEXT, key TEXT, value TEXT NOT NULL, "
    "PRIMARY KEY (kind, object, column_name, type, key)) STRICT";

}  // namespace

Status Catalog::SetUp() {
  const auto version = [&]() -> Result<int64_t> { return TRY(database_->Run("PRAGMA user_version"))[0][0].integer(); };
  if (TRY(version()) < kFormatVersion) {
    TRY(database_->Transact([&]() -> Status {
      // Another process may have been first.
      const int64_t found = TRY(version());
      if (found >= kFormatVersion) return {};
      if (found == 0) {
        for (const std::string_view table : kTables) TRY(database_->Run(table));
      }
      if (found < 2) {
        for (const std::string_view change : kGovernance) TRY(database_->Run(change));
      }
      if (found < 3) {
        for (const std::string_view change : kUndrop) TRY(database_->Run(change));
      }
      TRY(database_->Run(kAttributes));
      TRY(database_->Run(Format("PRAGMA user_version = {}", kFormatVersion)));
      return found == 0 ? Insert({.kind = ObjectKind::kCatalog, .name = {"main"}}) : Status();
    }));
  }
  if (const int64_t found = TRY(version()); found != kFormatVersion) {
    return Fail("UNSUPPORTED_CATALOG_VERSION",
                "The catalog in {} has format version {}, and this Lakeload reads version {}. Upgrade Lakeload.",
                warehouse_, found, kFormatVersion);
  }
  return {};
}

}  // namespace lakeload
