#include <utility>

#include "base/text.h"
#include "sql/parse/table_grammar.h"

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
  if (in.PeekIs(0, {"CONSTRAINT"}) || AtTableConstraint(in)) return TRY(ParseTableConstraint(in));
  TRY(in.Refuse({"PARTITION", "IF NOT EXISTS PARTITION"}));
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
  if (in.Accept("SYNC IDENTITY")) return Alter::SyncIdentity{std::move(change.path)};
  TRY(in.Refuse({"SET MASK"}));
  if (takes_new_name && AtNewName(in, change.path)) {
    const Identifier name = TRY(in.Name());
    if (!EqualsIgnoreCase(name.text, change.path.parts.back())) {
      return in.source().FailAt(name.span, "DELTA_UNSUPPORTED_RENAME_COLUMN",
                                "To change the column's type, repeat its name here. RENAME COLUMN changes its name.");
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

Result<Alter::Change> ParseRenameColumn(TokenCursor& in) {
  QualifiedName path = TRY(in.DottedName());
  TRY(in.Expect("TO"));
  return Alter::RenameColumn{std::move(path), TRY(in.Name())};
}

Result<Alter::Change> ParseDropColumns(TokenCursor& in) {
  const bool if_exists = in.Accept("IF EXISTS");
  return Alter::DropColumns{
      TRY(in.PeekIs(0, {"("}) ? in.ListInParentheses(&TokenCursor::DottedName) : in.List(&TokenCursor::DottedName)),
      if_exists};
}

// `kind` is nothing after DROP CONSTRAINT, where a name follows.
Result<Alter::Change> ParseDropConstraint(TokenCursor& in, std::optional<TableConstraint::Kind> kind) {
  Alter::DropConstraint drop{.wanted = {.kind = kind.value_or(TableConstraint::Kind::kCheck)},
                             .if_exists = in.Accept("IF EXISTS")};
  drop.wanted.name = kind ? Identifier{.span = in.Peek().span} : TRY(in.Name());
  if (kind == TableConstraint::Kind::kForeignKey) drop.wanted.columns = TRY(in.NameList());
  if (!in.AcceptUnlisted("RESTRICT")) in.AcceptUnlisted("CASCADE");
  return drop;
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
  if (in.Accept("RENAME COLUMN")) return ParseRenameColumn(in);
  if (in.Accept("DROP COLUMN") || in.AcceptUnlisted("DROP COLUMNS")) return ParseDropColumns(in);
  if (in.Accept("DROP CONSTRAINT")) return ParseDropConstraint(in, std::nullopt);
  if (in.Accept("DROP PRIMARY KEY")) return ParseDropConstraint(in, TableConstraint::Kind::kPrimaryKey);
  if (in.Accept("DROP FOREIGN KEY")) return ParseDropConstraint(in, TableConstraint::Kind::kForeignKey);
  if (in.Accept("CLUSTER BY")) return TRY(ParseClustering(in));
  TRY(in.Refuse({"REPLACE COLUMNS", "SET LOCATION", "SET ROW FILTER", "DROP FEATURE", "PARTITION", "DROP PARTITION"}));
  return in.Unexpected();
}

Result<Statement> ParseAlterObject(TokenCursor& in, ObjectKind kind) {
  const QualifiedName name = TRY(in.DottedName());
  if (auto change = TRY(AcceptAttributeChange(in, kind, name, /*has_properties=*/kind != ObjectKind::kVolume)))
    return *std::move(change);
  TRY(in.Refuse({"RENAME TO", "SET LOCATION", "SET MANAGED LOCATION", "ENABLE PREDICTIVE OPTIMIZATION"}));
  return in.Unexpected("OWNER TO");
}

Result<std::optional<std::string>> ParseCommentText(TokenCursor& in) {
  TRY(in.Expect("IS"));
  if (in.Accept("NULL")) return std::nullopt;
  return TRY(in.String()).text;
}

}  // namespace

Result<Statement> ParseAlter(TokenCursor& in) {
  if (in.Accept("CATALOG")) return ParseAlterObject(in, ObjectKind::kCatalog);
  if (in.Accept("SCHEMA") || in.AcceptUnlisted("DATABASE")) return ParseAlterObject(in, ObjectKind::kSchema);
  if (in.Accept("VOLUME")) return ParseAlterObject(in, ObjectKind::kVolume);
  const std::optional<RefreshedKind> kind = AcceptRefreshedKind(in);
  const bool is_view = !kind && in.Accept("VIEW");
  if (!kind && !is_view) TRY(in.Expect("TABLE"));
  QualifiedName name = TRY(in.DottedName());
  if (auto change = TRY(AcceptAttributeChange(in, ObjectKind::kTable, name, /*has_properties=*/is_view)))
    return *std::move(change);
  if (kind) {
    if (!in.PeekIs(1, {"COLUMN"})) return ParseAlterSchedule(in, *kind, std::move(name));
    return Alter{std::move(name), TRY(ParseTableChange(in))};
  }
  if (in.Accept("RENAME TO")) return RenameStatement{std::move(name), TRY(in.DottedName())};
  if (is_view) {
    TRY(in.Expect("AS"));
    CreateViewStatement view{.name = std::move(name), .alters = true};
    TRY(ParseViewQuery(in, view));
    return view;
  }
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
