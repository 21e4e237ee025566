#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "sql/object_kind.h"
#include "storage/storage.h"

namespace lakeload {

/// From the catalog down, valid and in lower case: one part for a catalog, two for a schema, three for a table or
/// volume.
using FullName = std::vector<std::string>;

/// As SQL spells it.
std::string SpellName(const std::vector<std::string>& parts);
/// With dots between its parts, which hold none.
std::string NameKey(const FullName& name);
FullName NameOfKey(std::string_view key);
/// `catalog`, `external location` and so on.
std::string_view KindName(ObjectKind kind);
ObjectKind KindNamed(std::string_view name);
/// The number of parts in a full name.
size_t NameLength(ObjectKind kind);
/// Unity Catalog's rule for one part of a name.
bool IsValidObjectName(std::string_view name);

struct ViewDefinition {
  /// Of one part for a temporary view.
  FullName name;
  std::string sql;
  /// The schema that was current when it was created.
  FullName schema;
  /// Names for the query's columns. Empty if they keep their own.
  std::vector<std::string> columns;
  /// The temporary views that its query can see.
  std::vector<std::string> temporary_views;
  /// Whose rights its query has. Empty for those of whoever reads it.
  std::string owner;
};

struct CatalogObject {
  ObjectKind kind = ObjectKind::kCatalog;
  FullName name;
  /// The folder of a table or volume. Of a catalog or schema, where its managed ones lie, if not in the warehouse.
  std::string location;
  /// The user chose the folder, and DROP leaves it alone. With `view`, it is a file table.
  bool external = false;
  /// A table's comment is in its Delta log instead.
  std::string comment;
  int64_t created_millis = 0;
  /// Makes a table a view, which has no folder.
  std::optional<ViewDefinition> view;
  std::string owner = "admin";
  /// The name of a location's credential, if it has one. Of a credential, connection or secret scope, the id of its
  /// secret.
  std::string credential;
  /// Of a location's file events.
  std::string queue;

  /// A table over a folder of CSV or other files. It is kept as a view that calls read_files.
  [[nodiscard]] bool is_file_table() const { return view && external; }
};

/// In the location of a catalog or schema, it holds the managed tables and volumes. Listings pass over such a name.
inline constexpr std::string_view kManagedFolder = "_lakeload";

/// How long a dropped managed table or volume is kept.
inline constexpr int64_t kDroppedRetentionDays = 7;

/// A managed table or volume that UNDROP can bring back.
struct DroppedObject {
  CatalogObject object;
  /// The name of its folder, a UUID.
  std::string id;
  int64_t dropped_millis = 0;
  /// The principals that had MANAGE on it.
  std::vector<std::string> managers;
};

Failure AlreadyExists(const CatalogObject& object);

class SqliteFile;
class Value;

/// The names in a warehouse. Processes may share one warehouse, but threads may not share one Catalog.
class Catalog {
 public:
  /// Creates the warehouse, with `main.default`, if need be.
  static Result<std::unique_ptr<Catalog>> Open(Env env, std::string_view warehouse);
  Catalog(Env env, std::string warehouse, std::unique_ptr<SqliteFile> database);
  ~Catalog();

  [[nodiscard]] Storage& storage() const { return env_.storage; }
  [[nodiscard]] SqliteFile& database() const { return *database_; }
  [[nodiscard]] const std::string& warehouse() const { return warehouse_; }

  Result<std::optional<CatalogObject>> Find(ObjectKind kind, const FullName& name);
  /// The error names the first part that is missing, and the nearest name that exists.
  Result<CatalogObject> Get(ObjectKind kind, const FullName& name);
  /// Sorted by name. The parent must exist; that of catalogs is empty.
  Result<std::vector<CatalogObject>> List(ObjectKind kind, const FullName& parent);

  /// Adds the object, unless the name is taken, and says whether it did. A managed table or volume gets a new folder,
  /// unless it has one from NewManagedFolder.
  /// `prepare` fills the folder before the name appears, while other processes' changes wait.
  Result<bool> Create(CatalogObject object, const std::function<Status(const std::string& location)>& prepare = {});
  /// For a table or volume of this name: in the location of its schema, else of its catalog, else in the warehouse.
  Result<std::string> NewManagedFolder(ObjectKind kind, const FullName& name);
  /// Gives an object its new name, comment or view definition.
  Status Update(const FullName& name, const CatalogObject& changed);
  /// Removes the object and, with `cascade`, all in it. False if there is none. Managed tables and volumes are kept
  /// for Undrop or, with `purges`, go to the trash.
  Result<bool> Drop(ObjectKind kind, const FullName& name, bool cascade, bool purges = false);
  /// Those that have not expired, the latest first.
  Result<std::vector<DroppedObject>> Dropped(ObjectKind kind);
  /// Gives it back its name, owner and grants. False if it is no longer kept.
  Result<bool> Undrop(const DroppedObject& dropped);
  /// A new managed folder can lie in the trash until Create gives it a name, so that a kill does not strand it.
  Status Trash(const std::string& location);
  /// Deletes the folders of expired objects and those in the trash, also those that a killed process left there, but
  /// for those being filled.
  Status EmptyTrash(const std::function<bool(const std::string& location)>& is_being_filled = {});

  /// The tables and volumes whose folders lie outside the warehouse's own, with those that are kept after a DROP.
  Result<std::vector<CatalogObject>> ExternalObjects();
  /// The table or volume whose folder holds this canonical path, if there is one.
  Result<std::vector<CatalogObject>> Holding(const std::string& path);
  /// Fails for a folder that overlaps that of another table or volume.
  Status CheckExternalLocation(const std::string& location);

  /// What stands for a canonical path in a ledger. In a managed volume it is relative, so that it survives a move;
  /// any other path is its own key. Both are cheap and thread-safe.
  [[nodiscard]] std::string KeyOf(std::string_view path) const;
  [[nodiscard]] std::string PathOf(std::string_view key) const;

 private:
  Result<std::vector<CatalogObject>> Select(std::string_view condition, const std::vector<std::string>& arguments);
  [[nodiscard]] CatalogObject ObjectOf(const std::vector<Value>& row) const;
  Status KeepDropped(const CatalogObject& object);
  Status ForgetDropped(const std::string& id);
  Status TrashExpired();
  [[nodiscard]] std::string ExpiryMillis() const;
  Result<std::vector<CatalogObject>> Contents(ObjectKind kind, const FullName& name);
  Status Insert(const CatalogObject& object);
  Status CheckFolder(const CatalogObject& object);
  Status CheckContainer(const FullName& name);
  Status SetUp();
  Status CheckNewLocation(const CatalogObject& location);
  Status ForgetName(const CatalogObject& object);

  Env env_;
  std::string warehouse_;
  std::unique_ptr<SqliteFile> database_;
};

}  // namespace lakeload
