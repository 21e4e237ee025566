#include <utility>

#include "base/text.h"
#include "sql/parse/grammar.h"

namespace lakeload {
namespace {

using Alter = AlterTableStatement;

Result<std::optional<ColumnPlace>> ParsePlace(TokenCursor& in) {
  if (in.Accept("FIRST")) return ColumnPlace();
  if (in.Accept("AFTER")) return ColumnPlace{TRY(in.Name())};
  return std::nullopt;
}

Result<Alter::NewColumn> ParseNewColumn(TokenCursor& in) {
  Alter::NewColumn column{TRY(in.DottedName())};
  column.field = TRY(ParseColumnRest(in, {column.path.parts.back(), column.path.span}, /*in_table=*/true)).field;
  column.place = TRY(ParsePlace(in));
  return column;
}

Result<Alter::Change> ParseAdd(TokenCursor& in) {
  if (in.Accept("CONSTRAINT")) {
    Alter::AddConstraint constraint{TRY(in.Name())};
    TRY(in.Refuse({"PRIMARY KEY", "FOREIGN KEY"}));
    TRY(in.Expect("CHECK ("));
    const uint32_t mark = in.Mark();
    constraint.condition = TRY(ParseExpr(in));
    constraint.sql = in.source().TextOf(in.SpanFrom(mark));
    TRY(in.Expect(")"));
    return constraint;
  }
  if (!in.Accept("COLUMNS")) TRY(in.Expect("COLUMN"));
  return Alter::AddColumns{TRY(in.PeekIs(0, {"("}) ? in.ListInParentheses(ParseNewColumn) : in.List(ParseNewColumn))};
}

// A type, and then perhaps NOT NULL, a comment and a place.
Status ParseNewType(TokenCursor& in, Alter::ChangeColumn& change) {
  Field field = TRY(ParseColumnRest(in, {change.path.parts.back(), change.path.span}, /*in_table=*/false)).field;
  if (!std::exchange(field.nullable, true)) change.nullable = false;
  // As in CREATE TABLE, only a column has a length.
  if (change.path.parts.size() > 1) field.metadata.erase(std::string(kCharVarcharKey));
  change.retyped = std::move(field);
  change.place = TRY(ParsePlace(in));
  return {};
}

// Hive's `CHANGE COLUMN old new type`, which has no keyword after the column.
bool AtNewName(const TokenCursor& in, const QualifiedName& column) {
  if (!in.AtName() || in.Peek(1).kind != TokenKind::kWord) return false;
  return EqualsIgnoreCase(in.PeekText(), column.parts.back()) ||
         !in.PeekIs(0, {"TYPE", "SET", "DROP", "AFTER", "SYNC"});
}

Result<Alter::Change> ParseColumnChange(TokenCursor& in, bool takes_new_name) {
  if (in.AtName(1)) in.Accept("COLUMN");
  Alter::ChangeColumn change{TRY(in.DottedName())};
  TRY(in.Refuse({"SYNC IDENTITY", "SET MASK", "SET TAGS"}));
  if (takes_new_name && AtNewName(in, change.path)) {
    const Identifier name = TRY(in.Name());
    if (!EqualsIgnoreCase(name.text, change.path.parts.back())) {
      return in.source().FailAt(name.span, "DELTA_UNSUPPORTED_RENAME_COLUMN",
                                "Lakeload cannot rename a column in place. To change its type, repeat its name here.");
    }
    TRY(ParseNewType(in, change));
  } else if (in.Accept("TYPE") || in.AcceptUnlisted("SET DATA TYPE")) {
    TRY(ParseNewType(in, change));
  } else if (in.Accept("COMMENT")) {
    change.comment = TRY(in.String()).text;
  } else if (in.Accept("SET NOT NULL")) {
    change.nullable = false;
  } else if (in.Accept("DROP NOT NULL")) {
    change.nullable = true;
  } else if (in.Accept("SET DEFAULT")) {
    change.default_sql = TRY(ParseDefault(in));
  } else if (in.Accept("DROP DEFAULT")) {
    change.default_sql = "";
  } else {
    change.place = TRY(ParsePlace(in));
    if (!change.place) return in.Unexpected();
  }
  return change;
}

Status RefuseColumnRemoval(TokenCursor& in, const QualifiedName& table) {
  const uint32_t mark = in.Mark();
  const bool renames = in.Accept("RENAME COLUMN");
  if (!renames && !in.Accept("DROP COLUMN") && !in.AcceptUnlisted("DROP COLUMNS")) return {};
  return in.source().FailAt(
      in.SpanFrom(mark), renames ? "DELTA_UNSUPPORTED_RENAME_COLUMN" : "DELTA_UNSUPPORTED_DROP_COLUMN",
      "Lakeload cannot rename or drop a column in place. Rewrite the table, which keeps its load history: "
      "CREATE OR REPLACE TABLE {0} AS SELECT * EXCEPT (column){1} FROM {0}.",
      in.source().TextOf(table.span), renames ? ", column AS new_name" : "");
}

Result<Alter::Change> ParseTableChange(TokenCursor& in) {
  if (in.Accept("ADD")) return ParseAdd(in);
  if (in.Accept("ALTER")) return ParseColumnChange(in, /*takes_new_name=*/false);
  if (in.AcceptUnlisted("CHANGE")) return ParseColumnChange(in, /*takes_new_name=*/true);
  if (in.Accept("SET TBLPROPERTIES")) return Alter::SetProperties{TRY(ParseTableProperties(in))};
  if (in.Accept("UNSET TBLPROPERTIES")) {
    const bool if_exists = in.Accept("IF EXISTS");
    return Alter::UnsetProperties{TRY(in.ListInParentheses(ParseOptionKey)), if_exists};
  }
  if (in.Accept("DROP CONSTRAINT")) {
    const bool if_exists = in.Accept("IF EXISTS");
    return Alter::DropConstraint{TRY(in.Name()), if_exists};
  }
  TRY(in.Refuse({"CLUSTER BY", "REPLACE COLUMNS", "SET LOCATION", "SET OWNER", "OWNER", "SET TAGS", "DROP FEATURE",
                 "PARTITION", "DROP PARTITION"}));
  return in.Unexpected();
}

Result<std::optional<std::string>> ParseCommentText(TokenCursor& in) {
  TRY(in.Expect("IS"));
  if (in.Accept("NULL")) return std::nullopt;
  return TRY(in.String()).text;
}

}  // namespace

Result<Statement> ParseAlter(TokenCursor& in) {
  if (const std::optional<RefreshedKind> kind = AcceptRefreshedKind(in)) {
    QualifiedName table = TRY(in.DottedName());
    if (!in.PeekIs(1, {"COLUMN"})) return ParseAlterSchedule(in, *kind, std::move(table));
    return Alter{std::move(table), TRY(ParseTableChange(in))};
  }
  const bool is_view = in.Accept("VIEW");
  if (!is_view) TRY(in.Expect("TABLE"));
  QualifiedName name = TRY(in.DottedName());
  if (in.Accept("RENAME TO")) return RenameStatement{std::move(name), TRY(in.DottedName())};
  if (is_view) {
    TRY(in.Expect("AS"));
    CreateViewStatement view{.name = std::move(name), .alters = true};
    TRY(ParseViewQuery(in, view));
    return view;
  }
  TRY(RefuseColumnRemoval(in, name));
  return Alter{std::move(name), TRY(ParseTableChange(in))};
}

Result<Statement> ParseCommentOn(TokenCursor& in) {
  if (in.Accept("COLUMN")) {
    QualifiedName table = TRY(in.DottedName());
    if (table.parts.size() == 1) return in.Unexpected("`.` and the column's name");
    Alter::ChangeColumn change{{{table.parts.back()}, table.span}};
    table.parts.pop_back();
    change.comment = TRY(ParseCommentText(in)).value_or("");
    return Alter{std::move(table), std::move(change)};
  }
  CommentStatement comment;
  if (in.Accept("CATALOG")) {
    comment.kind = ObjectKind::kCatalog;
  } else if (in.Accept("SCHEMA") || in.AcceptUnlisted("DATABASE")) {
    comment.kind = ObjectKind::kSchema;
  } else if (in.Accept("VOLUME")) {
    comment.kind = ObjectKind::kVolume;
  } else if (!in.Accept("VIEW")) {
    TRY(in.Expect("TABLE"));
  }
  comment.name = TRY(in.DottedName());
  comment.text = TRY(ParseCommentText(in));
  return comment;
}

}  // namespace lakeload
