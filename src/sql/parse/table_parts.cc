// Constraints and CLUSTER BY.

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.h"
#include "sql/constraint.h"
#include "sql/parse/table_grammar.h"

namespace lakeload {
namespace {

using enum TableConstraint::Kind;

Result<std::vector<Identifier>> ParseKeyColumns(TokenCursor& in) {
  std::vector<Identifier> columns = TRY(in.ListInParentheses([](TokenCursor& at) {
    Result<Identifier> name = at.Name();
    at.AcceptUnlisted("TIMESERIES");
    return name;
  }));
  TRY(CheckColumnNames(in.source(), columns));
  return columns;
}

// All but RELY only repeat that a key is not enforced.
Status ParseKeyOptions(TokenCursor& in, TableConstraint& key) {
  constexpr auto kWithoutEffect = std::to_array<std::string_view>(
      {"NOT ENFORCED", "NORELY", "DEFERRABLE", "INITIALLY DEFERRED", "ENABLE NOVALIDATE", "MATCH FULL",
       "ON UPDATE NO ACTION", "ON DELETE NO ACTION"});
  while (true) {
    TRY(in.Refuse({"ENFORCED", "ON DELETE CASCADE", "ON UPDATE CASCADE"}));
    if (in.Accept("RELY")) {
      key.is_relied_on = true;
    } else if (std::ranges::none_of(kWithoutEffect, [&](std::string_view each) { return in.AcceptUnlisted(each); })) {
      return {};
    }
  }
}

Status ParseCheck(TokenCursor& in, TableConstraint& check) {
  const uint32_t mark = in.Mark();
  TRY(ParseExpr(in));
  check.condition_sql = in.BoundTextFrom(mark);
  TRY(in.Expect(")"));
  in.AcceptUnlisted("ENFORCED");
  return in.Refuse({"NOT ENFORCED"});
}

// A key that follows a column's type lists no columns.
Result<TableConstraint> ParseConstraint(TokenCursor& in, const std::optional<Identifier>& column) {
  TableConstraint constraint{.name = {.span = in.Peek().span}};
  if (in.Accept("CONSTRAINT")) constraint.name = TRY(in.Name());
  if (in.Accept("CHECK (")) {
    TRY(ParseCheck(in, constraint));
    return constraint;
  }
  if (in.Accept("PRIMARY KEY")) {
    constraint.kind = kPrimaryKey;
  } else if (in.Accept("UNIQUE")) {
    constraint.kind = kUnique;
  } else if (in.Accept("FOREIGN KEY") || (column && in.PeekIs(0, {"REFERENCES"}))) {
    constraint.kind = kForeignKey;
  } else {
    return in.Unexpected();
  }
  constraint.columns = column ? std::vector{*column} : TRY(ParseKeyColumns(in));
  if (column) in.AcceptUnlisted("TIMESERIES");
  if (constraint.kind == kForeignKey) {
    TRY(in.Expect("REFERENCES"));
    constraint.parent = TRY(in.DottedName());
    if (in.PeekIs(0, {"("})) constraint.parent_columns = TRY(ParseKeyColumns(in));
  }
  TRY(ParseKeyOptions(in, constraint));
  return constraint;
}

std::string InParentheses(const std::vector<Identifier>& columns) {
  std::vector<std::string> names;
  names.reserve(columns.size());
  for (const Identifier& column : columns) names.push_back(QuoteName(column.text));
  return names.empty() ? "" : Format(" ({})", Join(names, ", "));
}

}  // namespace

bool AtTableConstraint(const TokenCursor& in) {
  if (in.PeekIs(0, {"CONSTRAINT"})) return in.PeekIs(2, {"CHECK", "PRIMARY", "FOREIGN", "UNIQUE", "EXPECT"});
  return (in.PeekIs(0, {"PRIMARY", "FOREIGN"}) && in.PeekIs(1, {"KEY"})) ||
         (in.PeekIs(0, {"CHECK", "UNIQUE"}) && in.PeekIs(1, {"("}));
}

Result<TableConstraint> ParseTableConstraint(TokenCursor& in) { return ParseConstraint(in, std::nullopt); }

Status ParseColumnConstraints(TokenCursor& in, ColumnDefinition& column, std::vector<TableConstraint>& constraints) {
  while (in.PeekIs(0, {"CONSTRAINT", "CHECK", "PRIMARY", "FOREIGN", "REFERENCES", "UNIQUE"})) {
    constraints.push_back(TRY(ParseConstraint(in, Identifier{column.field.name, column.span})));
    TRY(ParseFieldClauses(in, column.field, /*in_table=*/true));
  }
  return {};
}

Result<Clustering> ParseClustering(TokenCursor& in) {
  const uint32_t mark = in.Mark();
  Clustering clustering{.is_automatic = in.Accept("AUTO")};
  if (!clustering.is_automatic && !in.Accept("NONE"))
    clustering.columns = TRY(in.ListInParentheses(&TokenCursor::DottedName));
  clustering.span = in.SpanFrom(mark);
  return clustering;
}

std::string_view KindWords(TableConstraint::Kind kind) {
  constexpr auto kWords = std::to_array<std::string_view>({"CHECK", "PRIMARY KEY", "UNIQUE", "FOREIGN KEY"});
  return kWords.at(std::to_underlying(kind));
}

std::string ConstraintText(const TableConstraint& constraint) {
  if (constraint.kind == kCheck) return Format("CHECK ({})", constraint.condition_sql);
  std::string text = std::string(KindWords(constraint.kind)) + InParentheses(constraint.columns);
  if (constraint.kind == kForeignKey) {
    std::vector<std::string> parts;
    std::ranges::transform(constraint.parent.parts, std::back_inserter(parts), QuoteName);
    text += " REFERENCES " + Join(parts, ".") + InParentheses(constraint.parent_columns);
  }
  return constraint.is_relied_on ? text + " RELY" : text;
}

Result<TableConstraint> ParseConstraintText(std::string_view text) {
  const SqlSource source{std::string(text)};
  const SqlBindings none;
  TokenCursor in = TRY(TokenCursor::Over(source, none));
  TableConstraint constraint = TRY(ParseTableConstraint(in));
  TRY(in.ExpectEnd());
  return constraint;
}

}  // namespace lakeload
