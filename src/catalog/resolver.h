#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/monitor.h"
#include "catalog/catalog.h"
#include "cloud/access.h"
#include "sql/expr.h"
#include "types/data_type.h"

namespace lakeload {

class Authority;

/// What a statement does with a table or a path, and so which privileges it needs. From kWrite on, it may write there.
enum class Use : uint8_t {
  /// Only the name is wanted.
  kNone,
  /// A table's definition, or a folder's listing.
  kDescribe,
  kRead,
  kWrite,
  kRefresh,
  kManage,
  kOwn,
  /// The path is the LOCATION of a new one.
  kCreateTable,
  kCreateVolume,
};

struct ExternalLocation {
  std::string name;
  std::string url;
  std::string queue;
  CloudAccess access;
};

/// The way to a database or to Kafka.
struct Connection {
  std::string name;
  /// In lower case, as are the options' keys.
  std::string type;
  std::map<std::string, std::string> options;
  /// An administrator gave the options. Otherwise they must not reach this machine's files, programs or identity.
  bool is_trusted = false;
};

struct ResolvedPath {
  /// Canonical. It need not exist.
  std::string path;
  /// As users see it, in `_metadata.file_path` for one: `/Volumes/c/s/v/...` if they named a volume, else `path`.
  std::string shown;
  /// The folder of that volume.
  std::optional<std::string> volume_location;
};

struct ResolvedTable {
  /// The canonical folder. For delta.`path` it may hold no table.
  std::string location;
  /// For messages: `main.default.orders` or delta.`path`.
  std::string shown;
  /// Nothing for delta.`path`.
  std::optional<CatalogObject> object;
};

/// What only a pipeline's own queries can name. The keys are in lower case.
struct LocalNames {
  std::map<std::string, ViewDefinition> views;
  /// Its private tables, with the names that the catalog has for them.
  std::map<std::string, FullName> tables;
};

/// How the names of a pipeline's private tables and of its event log start. SHOW TABLES leaves them out.
inline constexpr std::string_view kHiddenTablePrefix = "__lakeload_";

/// A global temporary view is a temporary view whose name starts so. Users write global_temp.name.
inline constexpr std::string_view kGlobalViewPrefix = "global_temp__";

/// A pipeline's table has the name of that event log in this property.
inline constexpr auto kEventLogProperty = "lakeload.definition.eventLog";

/// The name, within its schema, of the table that holds a pipeline's events.
std::string EventLogName(std::string_view pipeline);
/// Likewise for one of its private tables.
std::string PrivateTableName(std::string_view pipeline, std::string_view table);

/// Gives the columns that a table will have once its pipeline has run. Nothing for any other table.
using PlannedTables = std::function<Result<std::optional<Schema>>(const FullName&)>;

/// Gives users' names and paths their meaning in one session, and has each use of them checked. Its errors carry no
/// position: see SqlSource::At.
class Resolver {
 public:
  /// Without an authority there are only names, tables and paths, and all is allowed.
  explicit Resolver(Catalog& catalog, Authority* authority = nullptr);

  [[nodiscard]] Authority& authority() const { return *authority_; }
  /// Whose rights count: the session's principal or, inside a view or a refresh, its owner.
  [[nodiscard]] const std::string& principal() const { return principal_; }
  [[nodiscard]] Status Require(ObjectKind kind, const FullName& name, std::string_view privilege) const;
  /// The privilege on the catalog or schema that is to hold an object of this name.
  [[nodiscard]] Status RequireToCreate(const FullName& name, std::string_view privilege) const;
  /// `action` completes "Only an administrator may ...".
  [[nodiscard]] Status RequireAdministrator(std::string_view action) const;
  [[nodiscard]] Result<std::optional<ExternalLocation>> LocationOf(const std::string& path) const;
  /// A failure is only a notice, as the statement has had its effect.
  void RecordLineage(int64_t now_micros, const Monitor& monitor) const;
  /// See Authority::Recheck.
  [[nodiscard]] std::function<Status()> RecheckPrivileges() const;

  [[nodiscard]] Catalog& catalog() const { return catalog_; }
  /// The current catalog and schema.
  [[nodiscard]] const FullName& current_schema() const { return current_schema_; }
  /// Makes a catalog, with its schema `default`, or a schema the current one.
  Status MakeCurrent(ObjectKind kind, const QualifiedName& name);
  /// Takes another session's current schema, and a copy of its temporary views.
  void Follow(const Resolver& other);

  /// Completes a name from the current catalog and schema. The object need not exist.
  [[nodiscard]] Result<FullName> Qualify(ObjectKind kind, const QualifiedName& name) const;
  /// Needs the use of its catalog and schema, but no privilege on the object.
  [[nodiscard]] Result<CatalogObject> Get(ObjectKind kind, const QualifiedName& name) const;
  [[nodiscard]] Result<CatalogObject> GetVisible(ObjectKind kind, const QualifiedName& name) const;
  [[nodiscard]] Result<CatalogObject> GetManaged(ObjectKind kind, const QualifiedName& name) const;
  /// Those that the principal sees.
  [[nodiscard]] Result<std::vector<CatalogObject>> List(ObjectKind kind, const FullName& parent) const;
  /// Whether the name is delta.`path`. Where a schema is called `delta`, a path needs a slash or a dot.
  [[nodiscard]] Result<bool> IsDeltaPath(const QualifiedName& name) const;
  /// A table of the catalog, or delta.`path`. Fails for a view.
  [[nodiscard]] Result<ResolvedTable> ResolveTable(const QualifiedName& name, Use use = Use::kRead) const;
  /// `[dbfs:]/Volumes/c/s/v/...`, which `..` cannot leave, or any location of the storage. Glob characters are kept.
  [[nodiscard]] Result<ResolvedPath> ResolvePath(std::string_view text, Use use = Use::kRead) const;
  /// Needs USE CONNECTION. The option `path` comes canonical, and its owner must be able to read it.
  [[nodiscard]] Result<Connection> ResolveConnection(std::string_view name) const;

  /// A temporary view, or one of the catalog. Nothing for any other name.
  [[nodiscard]] Result<std::optional<ViewDefinition>> FindView(const QualifiedName& name) const;
  /// What names mean in the query of a view.
  [[nodiscard]] Resolver InsideView(const ViewDefinition& view) const;
  /// The same for a stored query that brings its own names. With `planned`, it can only be checked, and not run.
  [[nodiscard]] Resolver InsideQuery(ViewDefinition query, const LocalNames& names, PlannedTables planned = {}) const;
  [[nodiscard]] Result<std::optional<Schema>> PlannedColumns(const QualifiedName& name) const;
  /// By their names, in lower case.
  [[nodiscard]] std::map<std::string, ViewDefinition>& temporary_views() const { return *temporary_views_; }

 private:
  /// In lower case. Nothing if it names a schema too.
  [[nodiscard]] Result<std::optional<std::string>> BareName(const QualifiedName& name) const;
  [[nodiscard]] Result<CatalogObject> Lookup(ObjectKind kind, const FullName& name) const;
  [[nodiscard]] Result<ResolvedPath> Locate(std::string_view text, Use use, bool as_table) const;

  Catalog& catalog_;
  Authority* authority_;
  std::string principal_;
  FullName current_schema_ = {"main", "default"};
  std::shared_ptr<std::map<std::string, ViewDefinition>> temporary_views_ =
      std::make_shared<std::map<std::string, ViewDefinition>>();
  // The views that this resolver is inside of, the innermost last.
  std::vector<ViewDefinition> enclosing_;
  std::map<std::string, FullName> private_tables_;
  PlannedTables planned_;
};

}  // namespace lakeload
