#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "catalog/catalog.h"
#include "sql/expr.h"

namespace lakeload {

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

/// Gives users' names and paths their meaning in one session. Its errors carry no position: see SqlSource::At.
class Resolver {
 public:
  explicit Resolver(Catalog& catalog) : catalog_(catalog) {}

  [[nodiscard]] Catalog& catalog() const { return catalog_; }
  /// The current catalog and schema.
  [[nodiscard]] const FullName& current_schema() const { return current_schema_; }
  /// Makes a catalog, with its schema `default`, or a schema the current one.
  Status Use(ObjectKind kind, const QualifiedName& name);
  /// Takes another session's current schema, and a copy of its temporary views.
  void Follow(const Resolver& other);

  /// Completes a name from the current catalog and schema. The object need not exist.
  [[nodiscard]] Result<FullName> Qualify(ObjectKind kind, const QualifiedName& name) const;
  [[nodiscard]] Result<CatalogObject> Get(ObjectKind kind, const QualifiedName& name) const;
  /// Whether the name is delta.`path`. Where a schema is called `delta`, a path needs a slash or a dot.
  [[nodiscard]] Result<bool> IsDeltaPath(const QualifiedName& name) const;
  /// A table of the catalog, or delta.`path`. Fails for a view.
  [[nodiscard]] Result<ResolvedTable> ResolveTable(const QualifiedName& name) const;
  /// `[dbfs:]/Volumes/c/s/v/...`, which `..` cannot leave, or any location of the storage. Glob characters are kept.
  [[nodiscard]] Result<ResolvedPath> ResolvePath(std::string_view text) const;

  /// A temporary view, or one of the catalog. Nothing for any other name.
  [[nodiscard]] Result<std::optional<ViewDefinition>> FindView(const QualifiedName& name) const;
  /// What names mean in the query of a view.
  [[nodiscard]] Resolver InsideView(const ViewDefinition& view) const;
  /// By their names, in lower case.
  [[nodiscard]] std::map<std::string, ViewDefinition>& temporary_views() const { return *temporary_views_; }

 private:
  Catalog& catalog_;
  FullName current_schema_ = {"main", "default"};
  std::shared_ptr<std::map<std::string, ViewDefinition>> temporary_views_ =
      std::make_shared<std::map<std::string, ViewDefinition>>();
  // The views that this resolver is inside of, the innermost last.
  std::vector<ViewDefinition> enclosing_;
};

}  // namespace lakeload
