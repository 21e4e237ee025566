#include <utility>

#include "sql/parse/grammar.h"

namespace lakeload {
namespace {

Result<Statement> ParseCreateObject(TokenCursor& in, ObjectKind kind, bool external) {
  CreateStatement create{.kind = kind, .if_not_exists = in.Accept("IF NOT EXISTS")};
  create.name = TRY(in.DottedName());
  std::optional<StringLiteral> comment;
  while (true) {
    if (!comment && in.Accept("COMMENT")) {
      comment = TRY(in.String());
      create.comment = comment->text;
    } else if (external && !create.location && in.Accept("LOCATION")) {
      create.location = TRY(in.String());
    } else {
      break;
    }
  }
  if (external && !create.location) return in.Unexpected();
  if (kind == ObjectKind::kVolume && !external && in.PeekIs(0, {"LOCATION"})) {
    return in.source().FailAt(in.Peek().span, "PARSE_SYNTAX_ERROR",
                              "A managed volume has no LOCATION. Write CREATE EXTERNAL VOLUME.");
  }
  TRY(in.Refuse({"MANAGED LOCATION", "LOCATION", "WITH DBPROPERTIES"}));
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

Status ParseProvider(TokenCursor& in) {
  const Identifier provider = TRY(in.Name());
  if (EqualsIgnoreCase(provider.text, "delta")) return {};
  return in.source().FailAt(provider.span, "UNSUPPORTED_FEATURE",
                            "Every table is a Delta table. Leave USING out, and load files with COPY INTO.");
}

// In any order.
Status ParseTableClauses(TokenCursor& in, CreateTableStatement& create, std::vector<ColumnDefinition>& columns) {
  for (uint32_t mark = UINT32_MAX; std::exchange(mark, in.Mark()) != in.Mark();)
    TRY(ParseTableClause(in, create, columns));
  return in.Refuse({"CLUSTER BY", "CLUSTERED BY", "OPTIONS", "LIKE", "CLONE", "DEEP CLONE", "SHALLOW CLONE"});
}

Result<bool> ParseIfNotExists(TokenCursor& in, bool or_replace) {
  const uint32_t mark = in.Mark();
  if (!in.Accept("IF NOT EXISTS")) return false;
  if (!or_replace) return true;
  return in.source().FailAt(in.SpanFrom(mark), "PARSE_SYNTAX_ERROR", "Give OR REPLACE or IF NOT EXISTS, not both.");
}

Result<Statement> ParseCreateView(TokenCursor& in, bool or_replace, bool temporary) {
  CreateViewStatement view{
      .or_replace = or_replace, .if_not_exists = TRY(ParseIfNotExists(in, or_replace)), .temporary = temporary};
  view.name = TRY(in.DottedName());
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
  if (in.Accept("COMMENT")) view.comment = TRY(in.String()).text;
  TRY(in.Refuse({"USING", "TBLPROPERTIES", "WITH SCHEMA"}));
  TRY(in.Expect("AS"));
  TRY(ParseViewQuery(in, view));
  return view;
}

Result<Statement> ParseCreateTable(TokenCursor& in, bool or_replace, bool external) {
  CreateTableStatement create{.or_replace = or_replace, .if_not_exists = TRY(ParseIfNotExists(in, or_replace))};
  create.name = TRY(in.DottedName());
  std::vector<ColumnDefinition> columns;
  if (in.PeekIs(0, {"("}) && !AtQuery(in, 1))
    columns = TRY(in.ListInParentheses([](TokenCursor& at) { return ParseColumn(at, /*in_table=*/true); }));
  TRY(ParseTableClauses(in, create, columns));
  if (in.Accept("AS") || AtQuery(in)) {
    if (!columns.empty()) {
      return in.source().FailAt(
          columns[0].span, "PARSE_SYNTAX_ERROR",
          "With AS, the query gives the columns. Cast them there, or create the table and then INSERT.");
    }
    create.query = TRY(ParseQuery(in));
  }
  if (external && !create.location) return in.Unexpected();
  create.columns = TRY(MakeSchema(in.source(), std::move(columns)));
  return create;
}

}  // namespace

Status ParseTableClause(TokenCursor& in, CreateTableStatement& create, std::vector<ColumnDefinition>& columns) {
  if (in.Accept("USING")) return ParseProvider(in);
  if (create.partitioned_by.empty() && in.Accept("PARTITIONED BY")) {
    create.partitioned_by = TRY(ParsePartitionColumns(in, columns));
  } else if (!create.location && in.Accept("LOCATION")) {
    create.location = TRY(in.String());
  } else if (!create.comment && in.Accept("COMMENT")) {
    create.comment = TRY(in.String());
  } else if (create.properties.empty() && in.Accept("TBLPROPERTIES")) {
    create.properties = TRY(ParseTableProperties(in));
  }
  return {};
}

Status ParseViewQuery(TokenCursor& in, CreateViewStatement& view) {
  const uint32_t mark = in.Mark();
  view.query = TRY(ParseQuery(in));
  view.sql = in.source().TextOf(in.SpanFrom(mark));
  view.bound_sql = in.BoundTextFrom(mark);
  return {};
}

Result<Statement> ParseCreate(TokenCursor& in) {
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
    return ParseCreateView(in, /*or_replace=*/true, /*temporary=*/true);
  if (or_refresh) return in.Unexpected();
  const bool temporary = in.Accept("TEMPORARY VIEW") || in.AcceptUnlisted("TEMP VIEW");
  if (temporary || in.Accept("VIEW")) return ParseCreateView(in, or_replace, temporary);
  const bool external = in.Accept("EXTERNAL");
  if (in.Accept("TABLE")) return ParseCreateTable(in, or_replace, external);
  if (!or_replace && in.Accept("VOLUME")) return ParseCreateObject(in, ObjectKind::kVolume, external);
  if (!or_replace && !external) {
    if (in.Accept("CATALOG")) return ParseCreateObject(in, ObjectKind::kCatalog, false);
    if (in.Accept("SCHEMA") || in.AcceptUnlisted("DATABASE")) return ParseCreateObject(in, ObjectKind::kSchema, false);
  }
  TRY(in.Refuse({"GLOBAL", "TEMP", "TEMPORARY", "FUNCTION"}));
  return in.Unexpected();
}

}  // namespace lakeload
