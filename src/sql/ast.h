#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "sql/changes.h"
#include "sql/ddl.h"
#include "sql/expr.h"
#include "sql/flows.h"
#include "sql/governance.h"
#include "sql/ingestion.h"
#include "sql/object_kind.h"
#include "sql/query.h"
#include "sql/scripting.h"
#include "sql/source.h"

namespace lakeload {

inline constexpr size_t kMaxStatementBytes = size_t{16} << 20;
inline constexpr size_t kMaxCopyFiles = 1000;

/// `WITH (CREDENTIAL ... ENCRYPTION (...))`. The options' values are secrets.
struct StorageAccess {
  SourceSpan span;
  std::optional<Identifier> credential_name;
  std::vector<SqlOption> credential;
  std::vector<SqlOption> encryption;
};

struct CopyIntoStatement {
  struct Validate {
    SourceSpan span;
    /// Nothing for ALL.
    std::optional<int64_t> rows;
  };

  /// EXPLAIN stands before it.
  bool explains = false;
  QualifiedName target;
  std::optional<StorageAccess> target_access;
  bool by_position = false;
  /// The list after the target, without repeats.
  std::vector<Identifier> columns;
  /// Empty if FROM is a bare path.
  std::vector<SelectItem> select;
  std::optional<Expr> where;
  StringLiteral source;
  std::optional<StorageAccess> source_access;
  /// In upper case, and not yet checked.
  Identifier file_format;
  std::optional<Validate> validate;
  /// At most one of these two is given.
  std::vector<StringLiteral> files;
  std::optional<StringLiteral> pattern;
  std::vector<SqlOption> format_options;
  std::vector<SqlOption> copy_options;
};

/// SET, SET key, SET key = value, RESET or RESET key.
struct SetStatement {
  std::optional<std::string> key;
  std::optional<std::string> value;
  bool resets = false;
  /// The value with any quotes, which `${key}` stands for.
  std::optional<std::string> written;
};

struct DropStatement {
  ObjectKind kind = ObjectKind::kTable;
  QualifiedName name;
  bool if_exists = false;
  bool cascade = false;
  bool is_view = false;
  /// If the statement names the kind.
  std::optional<RefreshedKind> refreshed;
  /// Deletes managed files at once, so that UNDROP cannot bring them back.
  bool purges = false;
};

/// Of a table or a volume.
struct UndropStatement {
  ObjectKind kind = ObjectKind::kTable;
  QualifiedName name;
  /// WITH ID, in place of the name.
  std::optional<StringLiteral> id;
};

/// SHOW TABLES DROPPED or SHOW VOLUMES DROPPED.
struct ShowDroppedStatement {
  ObjectKind kind = ObjectKind::kTable;
  std::optional<QualifiedName> schema;
  std::optional<int64_t> limit;
};

struct UseStatement {
  /// A catalog or a schema.
  ObjectKind kind = ObjectKind::kSchema;
  QualifiedName name;
};

/// SHOW CATALOGS, SCHEMAS, TABLES, VIEWS or VOLUMES.
struct ShowObjectsStatement {
  ObjectKind kind = ObjectKind::kTable;
  std::optional<QualifiedName> parent;
  std::optional<StringLiteral> pattern;
  bool only_views = false;
};

struct ShowColumnsStatement {
  QualifiedName table;
};

struct ShowPropertiesStatement {
  QualifiedName table;
  std::optional<StringLiteral> key;
};

struct ShowCreateTableStatement {
  QualifiedName table;
};

/// DESCRIBE CATALOG, SCHEMA or VOLUME.
struct DescribeObjectStatement {
  ObjectKind kind = ObjectKind::kCatalog;
  QualifiedName name;
};

struct DescribeTableStatement {
  QualifiedName table;
  bool extended = false;
};

struct DescribeDetailStatement {
  QualifiedName table;
};

struct DescribeHistoryStatement {
  QualifiedName table;
  std::optional<int64_t> limit;
};

struct TruncateStatement {
  QualifiedName table;
};

struct ListStatement {
  StringLiteral path;
  std::optional<StorageAccess> access;
  std::optional<int64_t> limit;
};

struct PutStatement {
  StringLiteral local_file;
  StringLiteral volume_file;
  bool overwrite = false;
};

struct GetStatement {
  StringLiteral volume_file;
  StringLiteral local_file;
};

struct RemoveStatement {
  StringLiteral volume_file;
};

struct SetTimeZoneStatement {
  /// A region or an offset. LOCAL is UTC, the zone that sessions start in.
  StringLiteral zone;
};

struct QueryStatement {
  QueryPtr query;
};

struct DescribeQueryStatement {
  QueryPtr query;
};

struct ExplainQueryStatement {
  QueryPtr query;
};

/// CACHE, ANALYZE and the like, for which Lakeload has nothing to do.
struct NoEffectStatement {
  /// What it names, which must exist. May be null.
  QueryPtr query;
};

/// INSERT OVERWRITE DIRECTORY or INSERT INTO DIRECTORY.
struct ExportStatement {
  bool overwrite = false;
  StringLiteral path;
  /// In lower case, and not yet checked.
  Identifier format;
  std::vector<SqlOption> options;
  std::vector<Identifier> partitioned_by;
  QueryPtr query;
};

using Statement =
    std::variant<CopyIntoStatement, CreateStatement, CreateTableStatement, DropStatement, UseStatement,
                 ShowObjectsStatement, ShowColumnsStatement, ShowPropertiesStatement, ShowCreateTableStatement,
                 DescribeObjectStatement, DescribeTableStatement, DescribeDetailStatement, DescribeHistoryStatement,
                 TruncateStatement, ListStatement, PutStatement, GetStatement, RemoveStatement, SetTimeZoneStatement,
                 CreateViewStatement, AlterTableStatement, RenameStatement, CommentStatement, InsertStatement,
                 DeleteStatement, UpdateStatement, MergeStatement, RestoreStatement, OptimizeStatement, VacuumStatement,
                 SetStatement, CreateRefreshedStatement, RefreshStatement, AlterScheduleStatement, GovernanceStatement,
                 UndropStatement, ShowDroppedStatement, CreateFlowStatement, DeclareStatement, SetVariableStatement,
                 DropVariableStatement, ExecuteImmediateStatement, WidgetStatement, CreateFunctionStatement,
                 DropFunctionStatement, DescribeFunctionStatement, ShowFunctionsStatement, DescribeQueryStatement,
                 ExplainQueryStatement, NoEffectStatement, ExportStatement, CreateIngestionStatement,
                 RefreshIngestionStatement, QueryStatement>;

}  // namespace lakeload
