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
  /// An external volume's folder, or where a catalog or schema keeps its managed tables and volumes.
  std::optional<StringLiteral> location;
  std::string comment;
  /// WITH DBPROPERTIES.
  std::vector<SqlOption> properties;
};

/// A CHECK, which writes must meet, or a key, which only informs.
struct TableConstraint {
  enum class Kind : uint8_t { kCheck, kPrimaryKey, kUnique, kForeignKey };

  Kind kind = Kind::kCheck;
  /// Empty if the statement gives none. Its span is then that of the constraint.
  Identifier name;
  std::vector<Identifier> columns;
  /// Of a foreign key. Without columns, it refers to the primary key.
  QualifiedName parent;
  std::vector<Identifier> parent_columns;
  /// RELY.
  bool is_relied_on = false;
  /// Of a CHECK.
  std::string condition_sql;
};

/// CLUSTER BY. NONE and AUTO have no columns.
struct Clustering {
  std::vector<QualifiedName> columns;
  bool is_automatic = false;
  SourceSpan span;
};

/// What a new table takes its columns from, and perhaps its rows.
struct TableOrigin {
  enum class Kind : uint8_t { kLike, kDeepClone, kShallowClone };

  Kind kind = Kind::kLike;
  Relation::Table table;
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
  std::vector<TableConstraint> constraints;
  std::optional<Clustering> clustering;
  std::optional<TableOrigin> origin;
  /// After USING, unless it is DELTA.
  std::optional<Identifier> format;
  /// OPTIONS, without `path`, which is the location.
  std::vector<SqlOption> options;
  /// CONVERT TO DELTA. `name` is then that of the Parquet files, and `columns` are the partition columns.
  bool converts = false;
  /// False for NO STATISTICS.
  bool collects_statistics = true;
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
  /// CREATE TABLE ... USING CSV and the like, whose query is a call of read_files.
  bool is_file_table = false;
  std::vector<SqlOption> properties;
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
  struct RenameColumn {
    QualifiedName path;
    Identifier new_name;
  };
  struct DropColumns {
    std::vector<QualifiedName> paths;
    bool if_exists = false;
  };
  struct SyncIdentity {
    QualifiedName column;
  };
  struct DropConstraint {
    /// Its name or, without one, its kind and columns.
    TableConstraint wanted;
    bool if_exists = false;
  };
  struct SetProperties {
    std::vector<SqlOption> properties;
  };
  struct UnsetProperties {
    std::vector<StringLiteral> keys;
    bool if_exists = false;
  };
  using Change = std::variant<AddColumns, ChangeColumn, RenameColumn, DropColumns, SyncIdentity, TableConstraint,
                              DropConstraint, Clustering, SetProperties, UnsetProperties>;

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
  /// Also clusters the files that have been clustered before.
  bool is_full = false;
};

struct VacuumStatement {
  QualifiedName table;
  std::optional<double> retain_hours;
  bool dry_run = false;
};

}  // namespace lakeload
