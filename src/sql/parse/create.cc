#include <algorithm>
#include <utility>

#include "base/text.h"
#include "sql/parse/table_grammar.h"

namespace lakeload {
namespace {

Result<Statement> ParseCreateObject(TokenCursor& in, ObjectKind kind, bool external) {
  CreateStatement create{.kind = kind, .if_not_exists = in.Accept("IF NOT EXISTS")};
  create.name = TRY(in.DottedName());
  std::optional<StringLiteral> comment;
  const bool is_container = kind != ObjectKind::kVolume;
  while (true) {
    if (!comment && in.Accept("COMMENT")) {
      comment = TRY(in.String());
      create.comment = comment->text;
    } else if (!create.location && (((external || is_container) && in.Accept("LOCATION")) ||
                                    (is_container && in.Accept("MANAGED LOCATION")))) {
      create.location = TRY(in.String());
    } else if (is_container && create.properties.empty() &&
               (in.Accept("WITH DBPROPERTIES") || in.AcceptUnlisted("WITH PROPERTIES"))) {
      create.properties = TRY(ParseTableProperties(in));
    } else {
      break;
    }
  }
  if (external && !create.location) return in.Unexpected();
  if (kind == ObjectKind::kVolume && !external && in.PeekIs(0, {"LOCATION"})) {
    return in.source().FailAt(in.Peek().span, "PARSE_SYNTAX_ERROR",
                              "A managed volume has no LOCATION. Write CREATE EXTERNAL VOLUME.");
  }
  TRY(in.Refuse({"USING SHARE", "DEFAULT COLLATION"}));
  return create;
}

// A partition column that is given a type here is added to the table's columns.
Result<std::vector<Identifier>> ParsePartitionColumns(TokenCursor& in, std::vector<ColumnDefinition>& columns) {
  std::vector<Identifier> names = TRY(in.ListInParentheses([&](TokenCursor&) -> Result<Identifier> {
    Identifier name = TRY(in.Name());
    if (in.AtName()) columns.push_back(TRY(ParseColumnRest(in, name, /*in_table=*/true)));
    return name;
  }));
  TRY(CheckColumnNames(in.source(), names));
  return names;
}

// Also a class of Spark's, such as com.databricks.spark.csv.
Status ParseProvider(TokenCursor& in, CreateTableStatement& create) {
  const QualifiedName provider = TRY(in.DottedName());
  const std::string name = ToUpper(provider.parts.back());
  if (name == "DELTA") return {};
  create.format = {name, provider.span};
  if (std::ranges::contains(Split("CSV JSON XML EXCEL TEXT PARQUET AVRO ORC BINARYFILE", ' '), name)) return {};
  return in.source().FailAt(provider.span, "UNSUPPORTED_FEATURE",
                            "A table is a Delta table, or lies over files such as CSV, JSON or PARQUET. For a "
                            "database, create a view that calls read_database.");
}

Status ParseTableOptions(TokenCursor& in, CreateTableStatement& create) {
  create.options = TRY(ParseTableProperties(in));
  const auto path = std::ranges::find_if(
      create.options, [](const SqlOption& option) { return EqualsIgnoreCase(option.key.text, "path"); });
  if (path == create.options.end()) return {};
  if (create.location) return in.source().FailAt(path->key.span, "DUPLICATE_KEY", "Give LOCATION or path, not both.");
  create.location = path->value;
  create.options.erase(path);
  return {};
}

// Takes nothing unless LIKE or CLONE comes next.
Status ParseOrigin(TokenCursor& in, CreateTableStatement& create) {
  TableOrigin origin;
  if (in.Accept("DEEP CLONE") || in.Accept("CLONE")) {
    origin.kind = TableOrigin::Kind::kDeepClone;
  } else if (in.Accept("SHALLOW CLONE")) {
    origin.kind = TableOrigin::Kind::kShallowClone;
  } else if (!in.Accept("LIKE")) {
    return {};
  }
  origin.table.name = TRY(in.DottedName());
  if (origin.kind != TableOrigin::Kind::kLike) TRY(ParseTimeTravel(in, origin.table));
  create.origin = std::move(origin);
  return {};
}

// In any order.
Status ParseTableClauses(TokenCursor& in, CreateTableStatement& create, std::vector<ColumnDefinition>& columns) {
  for (uint32_t mark = UINT32_MAX; std::exchange(mark, in.Mark()) != in.Mark();) {
    TRY(ParseTableClause(in, create, columns));
    if (in.Accept("USING") || in.AcceptUnlisted("STORED AS")) TRY(ParseProvider(in, create));
    if (create.options.empty() && in.Accept("OPTIONS")) TRY(ParseTableOptions(in, create));
  }
  return in.Refuse({"CLUSTERED BY", "ROW FORMAT", "WITH ROW FILTER", "DEFAULT COLLATION"});
}

// The list in parentheses, if there is one.
Result<std::vector<ColumnDefinition>> ParseColumnsAndConstraints(TokenCursor& in, CreateTableStatement& create) {
  std::vector<ColumnDefinition> columns;
  if (AtQuery(in, 1) || !in.AcceptUnlisted("(")) return columns;
  do {
    if (AtTableConstraint(in)) {
      create.constraints.push_back(TRY(ParseTableConstraint(in)));
    } else {
      columns.push_back(TRY(ParseColumn(in, /*in_table=*/true)));
      TRY(ParseColumnConstraints(in, columns.back(), create.constraints));
    }
  } while (in.Accept(","));
  TRY(in.Expect(")"));
  return columns;
}

Result<bool> ParseIfNotExists(TokenCursor& in, bool or_replace) {
  const uint32_t mark = in.Mark();
  if (!in.Accept("IF NOT EXISTS")) return false;
  if (!or_replace) return true;
  return in.source().FailAt(in.SpanFrom(mark), "PARSE_SYNTAX_ERROR", "Give OR REPLACE or IF NOT EXISTS, not both.");
}

// Whether USING comes after the list of columns, or in its place.
bool HasProvider(const TokenCursor& in) {
  size_t ahead = 0;
  for (int depth = 0; in.Peek(ahead).kind != TokenKind::kEnd && (depth > 0 || in.PeekIs(ahead, {"("})); ++ahead)
    depth += int{in.PeekIs(ahead, {"("})} - int{in.PeekIs(ahead, {")"})};
  return in.PeekIs(ahead, {"USING"});
}

Result<Statement> ParseViewOfFiles(TokenCursor& in, CreateViewStatement view) {
  CreateTableStatement table{.name = view.name};
  std::vector<ColumnDefinition> columns = TRY(ParseColumnsAndConstraints(in, table));
  table.columns = TRY(MakeSchema(in.source(), std::move(columns)));
  TRY(in.Expect("USING"));
  TRY(ParseProvider(in, table));
  if (in.Accept("OPTIONS")) TRY(ParseTableOptions(in, table));
  view.is_file_table = table.format.has_value();
  return AsViewOfFiles(in.source(), table, std::move(view));
}

enum class ViewScope : uint8_t { kCatalog, kTemporary, kGlobal };

Result<Statement> ParseCreateView(TokenCursor& in, bool or_replace, ViewScope scope) {
  const bool temporary = scope != ViewScope::kCatalog;
  CreateViewStatement view{
      .or_replace = or_replace, .if_not_exists = TRY(ParseIfNotExists(in, or_replace)), .temporary = temporary};
  view.name = TRY(in.DottedName());
  // See kGlobalViewPrefix.
  if (scope == ViewScope::kGlobal) view.name.parts.back().insert(0, "global_temp__");
  if (temporary && HasProvider(in)) return ParseViewOfFiles(in, std::move(view));
  if (in.Accept("(")) {
    do {
      if (temporary && in.PeekIs(2, {"EXPECT"}) && in.Accept("CONSTRAINT")) {
        TRY(ParseExpectation(in, view.expectations));
      } else {
        view.columns.push_back(TRY(in.Name()));
      }
    } while (in.Accept(","));
    TRY(in.Expect(")"));
  }
  TRY(CheckColumnNames(in.source(), view.columns));
  for (uint32_t mark = UINT32_MAX; std::exchange(mark, in.Mark()) != in.Mark();) {
    if (view.comment.empty() && in.Accept("COMMENT")) view.comment = TRY(in.String()).text;
    if (view.properties.empty() && in.Accept("TBLPROPERTIES")) view.properties = TRY(ParseTableProperties(in));
  }
  TRY(in.Refuse({"USING", "WITH SCHEMA"}));
  TRY(in.Expect("AS"));
  TRY(ParseViewQuery(in, view));
  return view;
}

Result<Statement> AsFileTable(const SqlSource& source, const CreateTableStatement& table) {
  if (table.query || table.origin) {
    return source.FailAt(table.format->span, "UNSUPPORTED_FEATURE",
                         "A table over {} files only reads them. Leave USING out, for a Delta table.",
                         table.format->text);
  }
  return AsViewOfFiles(source, table,
                       {.name = table.name,
                        .or_replace = table.or_replace,
                        .if_not_exists = table.if_not_exists,
                        .comment = table.comment.value_or(StringLiteral()).text,
                        .is_file_table = true,
                        .properties = table.properties});
}

Result<Statement> ParseCreateTable(TokenCursor& in, bool or_replace, bool external) {
  CreateTableStatement create{.or_replace = or_replace, .if_not_exists = TRY(ParseIfNotExists(in, or_replace))};
  create.name = TRY(in.DottedName());
  TRY(ParseOrigin(in, create));
  std::vector<ColumnDefinition> columns;
  if (!create.origin) columns = TRY(ParseColumnsAndConstraints(in, create));
  TRY(ParseTableClauses(in, create, columns));
  if (create.origin && (!create.partitioned_by.empty() || create.clustering)) {
    return in.source().FailAt(create.origin->table.name.span, "PARSE_SYNTAX_ERROR",
                              "The new table has the partitions and the clustering of this one.");
  }
  if (!create.origin && (in.Accept("AS") || AtQuery(in))) {
    if (!columns.empty()) {
      return in.source().FailAt(
          columns[0].span, "PARSE_SYNTAX_ERROR",
          "With AS, the query gives the columns. Cast them there, or create the table and then INSERT.");
    }
    create.query = TRY(ParseQuery(in));
  }
  if (external && !create.location) return in.Unexpected();
  create.columns = TRY(MakeSchema(in.source(), std::move(columns)));
  if (create.format && create.location) return AsFileTable(in.source(), create);
  return create;
}

Result<Statement> ParseConvert(TokenCursor& in) {
  TRY(in.Expect("CONVERT TO DELTA"));
  CreateTableStatement convert{.name = TRY(in.DottedName()), .converts = true};
  convert.collects_statistics = !in.Accept("NO STATISTICS");
  if (!in.Accept("PARTITIONED BY")) return convert;
  std::vector<ColumnDefinition> columns =
      TRY(in.ListInParentheses([](TokenCursor& at) { return ParseColumn(at, /*in_table=*/false); }));
  convert.columns = TRY(MakeSchema(in.source(), std::move(columns)));
  return convert;
}

}  // namespace

Status ParseTableClause(TokenCursor& in, CreateTableStatement& create, std::vector<ColumnDefinition>& columns) {
  if (in.AcceptUnlisted("USING DELTA")) return {};
  if (create.partitioned_by.empty() && in.Accept("PARTITIONED BY")) {
    create.partitioned_by = TRY(ParsePartitionColumns(in, columns));
  } else if (!create.location && in.Accept("LOCATION")) {
    create.location = TRY(in.String());
  } else if (!create.comment && in.Accept("COMMENT")) {
    create.comment = TRY(in.String());
  } else if (create.properties.empty() && in.Accept("TBLPROPERTIES")) {
    create.properties = TRY(ParseTableProperties(in));
  } else if (!create.clustering && in.Accept("CLUSTER BY")) {
    create.clustering = TRY(ParseClustering(in));
  }
  if (!create.clustering || create.partitioned_by.empty()) return {};
  return in.source().FailAt(create.clustering->span, "SPECIFY_CLUSTER_BY_WITH_PARTITIONED_BY_IS_NOT_ALLOWED",
                            "A table has PARTITIONED BY or CLUSTER BY, not both.");
}

Status ParseViewQuery(TokenCursor& in, CreateViewStatement& view) {
  const uint32_t mark = in.Mark();
  view.query = TRY(ParseQuery(in));
  view.sql = in.source().TextOf(in.SpanFrom(mark));
  view.bound_sql = in.BoundTextFrom(mark);
  return {};
}

Result<Statement> ParseCreate(TokenCursor& in) {
  if (in.PeekIs(0, {"CONVERT"})) return ParseConvert(in);
  const bool or_replace = in.Accept("OR REPLACE");
  const bool or_refresh = !or_replace && in.Accept("OR REFRESH");
  if (in.PeekIs(0, {"FLOW"})) return ParseCreateFlow(in);
  const bool is_private = in.PeekIs(1, {"STREAMING", "INCREMENTAL", "MATERIALIZED", "LIVE"}) &&
                          (in.AcceptUnlisted("PRIVATE") || in.AcceptUnlisted("TEMPORARY"));
  // A pipeline's script is run again and again, so its spelling implies OR REFRESH.
  const bool is_live = in.PeekIs(0, {"LIVE"}) || in.PeekIs(1, {"LIVE"});
  if (const std::optional<RefreshedKind> kind = AcceptRefreshedKind(in)) {
    const bool if_not_exists = !or_refresh && TRY(ParseIfNotExists(in, or_replace));
    return ParseCreateRefreshed(in, {.kind = *kind,
                                     .or_refresh = or_refresh || (is_live && !or_replace && !if_not_exists),
                                     .table = {.or_replace = or_replace, .if_not_exists = if_not_exists},
                                     .is_private = is_private});
  }
  if (in.AcceptUnlisted("LIVE VIEW") || in.AcceptUnlisted("STREAMING LIVE VIEW") ||
      in.AcceptUnlisted("INCREMENTAL LIVE VIEW") || (or_refresh && in.AcceptUnlisted("TEMPORARY VIEW")))
    return ParseCreateView(in, /*or_replace=*/true, ViewScope::kTemporary);
  if (or_refresh) return in.Unexpected();
  if (in.Accept("TEMPORARY VIEW") || in.AcceptUnlisted("TEMP VIEW"))
    return ParseCreateView(in, or_replace, ViewScope::kTemporary);
  if (in.AcceptUnlisted("GLOBAL TEMPORARY VIEW") || in.AcceptUnlisted("GLOBAL TEMP VIEW"))
    return ParseCreateView(in, or_replace, ViewScope::kGlobal);
  if (in.Accept("VIEW")) return ParseCreateView(in, or_replace, ViewScope::kCatalog);
  const bool external = in.Accept("EXTERNAL");
  if (in.Accept("TABLE")) return ParseCreateTable(in, or_replace, external);
  if (!or_replace && in.Accept("VOLUME")) return ParseCreateObject(in, ObjectKind::kVolume, external);
  if (!or_replace && !external) {
    if (in.Accept("CATALOG")) return ParseCreateObject(in, ObjectKind::kCatalog, false);
    if (in.Accept("SCHEMA") || in.AcceptUnlisted("DATABASE")) return ParseCreateObject(in, ObjectKind::kSchema, false);
  }
  TRY(in.Refuse({"TEMP", "TEMPORARY", "FUNCTION"}));
  return in.Unexpected();
}

}  // namespace lakeload
