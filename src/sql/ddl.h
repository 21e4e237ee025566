#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "sql/expr.h"
#include "sql/governance.h"
#include "sql/object_kind.h"
#include "sql/query.h"

namespace lakeload {

// The statements that define, alter and maintain objects.

/// CREATE CATALOG, SCHEMA or VOLUME.
struct CreateStatement {
  ObjectKind kind = ObjectKind::kCatalog;
  QualifiedName name;
  bool if_not_exists = false;
  /// Given exactly for an external volume.
  std::optional<StringLiteral> location;
  std::string comment;
};

struct CreateTableStatement {
  QualifiedName name;
  bool or_replace = false;
  bool if_not_exists = false;
  /// With distinct names. A comment and a default are metadata entries, as Delta stores them.
  Schema columns;
  std::vector<Identifier> partitioned_by;
  std::optional<StringLiteral> location;
  std::optional<StringLiteral> comment;
  std::vector<SqlOption> properties;
  /// After AS, in place of the columns.
  QueryPtr query;
};

/// A table that its own query fills.
enum class RefreshedKind : uint8_t { kStreamingTable, kMaterializedView };

struct Schedule {
  enum class Kind : uint8_t { kEvery, kCron, kOnUpdate };

  Kind kind = Kind::kEvery;
  /// The period, or for TRIGGER ON UPDATE the least time between two refreshes.
  int64_t interval_micros = 0;
  std::string cron;
  std::string zone = "UTC";
  std::string sql;
};

struct Expectation {
  enum Action : uint8_t { kKeepRow, kDropRow, kFailUpdate };

  Identifier name;
  Action action = kKeepRow;
  std::string sql;
};

/// In its texts, each parameter has given way to its value.
struct CreateRefreshedStatement {
  RefreshedKind kind = RefreshedKind::kStreamingTable;
  bool or_refresh = false;
  /// Perhaps with columns too. A streaming table may lack the query. A view's column that is given no type is VOID.
  CreateTableStatement table;
  std::vector<Expectation> expectations;
  std::optional<Schedule> schedule;
  std::string columns_sql;
  std::string clustering_sql;
  std::string query_sql;
  /// PRIVATE or TEMPORARY.
  bool is_private = false;
};

struct RefreshStatement {
  /// Nothing for REFRESH TABLE.
  std::optional<RefreshedKind> kind;
  QualifiedName table;
  bool full = false;
};

struct AlterScheduleStatement {
  RefreshedKind kind = RefreshedKind::kStreamingTable;
  QualifiedName table;
  /// Nothing for DROP.
  std::optional<Schedule> schedule;
  bool adds = false;
};

struct CreateViewStatement {
  QualifiedName name;
  bool or_replace = false;
  bool if_not_exists = false;
  bool temporary = false;
  /// Only a pipeline takes these.
  std::vector<Expectation> expectations;
  /// ALTER VIEW ... AS.
  bool alters = false;
  std::vector<Identifier> columns;
  std::string comment;
  QueryPtr query;
  std::string sql;
  /// In this one, each parameter has given way to its value.
  std::string bound_sql;
};

/// FIRST, or AFTER a column.
struct ColumnPlace {
  std::optional<Identifier> after;
};

struct AlterTableStatement {
  struct NewColumn {
    /// With the structs around it.
    QualifiedName path;
    Field field;
    std::optional<ColumnPlace> place;
  };
  struct AddColumns {
    std::vector<NewColumn> columns;
  };
  /// An empty text removes the comment or the default.
  struct ChangeColumn {
    QualifiedName path;
    std::optional<std::string> comment;
    std::optional<std::string> default_sql;
    std::optional<bool> nullable;
    std::optional<ColumnPlace> place;
    /// Holds the new type, and in its metadata the length of a CHAR or VARCHAR.
    std::optional<Field> retyped;
  };
  struct AddConstraint {
    Identifier name;
    Expr condition;
    std::string sql;
  };
  struct DropConstraint {
    Identifier name;
    bool if_exists = false;
  };
  struct SetProperties {
    std::vector<SqlOption> properties;
  };
  struct UnsetProperties {
    std::vector<StringLiteral> keys;
    bool if_exists = false;
  };
  using Change = std::variant<AddColumns, ChangeColumn, AddConstraint, DropConstraint, SetProperties, UnsetProperties>;

  QualifiedName table;
  Change change;
};

/// Of a table or view.
struct RenameStatement {
  QualifiedName name;
  QualifiedName new_name;
};

struct CommentStatement {
  ObjectKind kind = ObjectKind::kTable;
  QualifiedName name;
  std::optional<std::string> text;
};

struct RestoreStatement {
  /// With a version or a timestamp.
  Relation::Table table;
};

struct OptimizeStatement {
  QualifiedName table;
  std::optional<Expr> where;
  std::vector<QualifiedName> zorder_by;
};

struct VacuumStatement {
  QualifiedName table;
  std::optional<double> retain_hours;
  bool dry_run = false;
};

}  // namespace lakeload
