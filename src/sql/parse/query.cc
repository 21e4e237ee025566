#include <utility>

#include "sql/parse/grammar.h"

namespace lakeload {
namespace {

using MutableQuery = std::shared_ptr<Query>;

Result<SelectItem> ParseSelectItem(TokenCursor& in) {
  SelectItem item{TRY(ParseExpr(in))};
  if (item.expr.kind == ExprKind::kStar) return item;
  if (in.PeekIs(0, {"AS"}) && in.PeekIs(1, {"("})) {
    in.Take();
    item.aliases = TRY(in.NameList());
  } else if (std::optional<Identifier> alias = TRY(in.Alias())) {
    item.aliases.push_back(*std::move(alias));
  }
  return item;
}

Result<SortKey> ParseSortKey(TokenCursor& in) {
  SortKey key{TRY(ParseExpr(in))};
  key.descending = in.Accept("DESC");
  if (!key.descending) in.Accept("ASC");
  key.nulls_first = in.Accept("NULLS FIRST") || (!in.Accept("NULLS LAST") && !key.descending);
  return key;
}

Result<Grouping> ParseGrouping(TokenCursor& in) {
  const uint32_t mark = in.Mark();
  Grouping grouping;
  if (in.PeekIs(1, {"("}) && in.AcceptUnlisted("ROLLUP")) {
    grouping.kind = Grouping::Kind::kRollup;
  } else if (in.PeekIs(1, {"("}) && in.AcceptUnlisted("CUBE")) {
    grouping.kind = Grouping::Kind::kCube;
  } else if (in.AcceptUnlisted("GROUPING SETS")) {
    grouping.kind = Grouping::Kind::kSets;
  }
  if (grouping.kind == Grouping::Kind::kPlain) {
    grouping.sets.push_back(ExprList(TRY(ParseExpr(in))));
  } else {
    grouping.sets = TRY(in.ListInParentheses(ParseExprGroup));
  }
  grouping.span = in.SpanFrom(mark);
  return grouping;
}

// ALL as a clause's only word, not as the start of an expression.
bool AtAll(const TokenCursor& in) {
  return in.PeekIs(0, {"ALL"}) && (in.Peek(1).kind != TokenKind::kSymbol || in.PeekIs(1, {")"}));
}

Status ParseGroupBy(TokenCursor& in, SelectBlock& select) {
  select.group_by_all = AtAll(in) && in.Accept("ALL");
  if (select.group_by_all) return {};
  const uint32_t mark = in.Mark();
  select.group_by = TRY(in.List(ParseGrouping));
  const bool rolls_up = in.AcceptUnlisted("WITH ROLLUP");
  if (!rolls_up && !in.AcceptUnlisted("WITH CUBE")) return {};

  Grouping whole{rolls_up ? Grouping::Kind::kRollup : Grouping::Kind::kCube, in.SpanFrom(mark)};
  for (Grouping& element : select.group_by) {
    if (element.kind != Grouping::Kind::kPlain) {
      return in.source().FailAt(element.span, "PARSE_SYNTAX_ERROR",
                                "Only expressions may precede WITH ROLLUP or CUBE.");
    }
    whole.sets.push_back(std::move(element.sets[0]));
  }
  select.group_by.clear();
  select.group_by.push_back(std::move(whole));
  return {};
}

Result<NamedWindow> ParseNamedWindow(TokenCursor& in) {
  Identifier name = TRY(in.Name());
  TRY(in.Expect("AS"));
  return NamedWindow{std::move(name), TRY(ParseWindow(in))};
}

Status ParseOptionalExpr(TokenCursor& in, std::string_view keyword, std::optional<Expr>& into) {
  if (in.Accept(keyword)) into = TRY(ParseExpr(in));
  return {};
}

// `expression AS name`, as a named argument.
Result<Expr> ParseNamedValue(TokenCursor& in, bool is_column) {
  const uint32_t mark = in.Mark();
  Expr value;
  if (is_column) {
    const Identifier column = TRY(in.Name());
    value = MakeColumn({{column.text}, column.span});
  } else {
    value = TRY(ParseExpr(in));
  }
  TRY(in.Expect("AS"));
  std::string name = TRY(in.Name()).text;
  return Expr{ExprKind::kNamedArgument, in.SpanFrom(mark), std::move(name), {}, ExprList(std::move(value))};
}

Result<Expr> ParseStepArgument(TokenCursor& in, std::string_view step) {
  if (step == "filter") return ParseExpr(in);
  if (step != "drop") return ParseNamedValue(in, step == "rename");
  return MakeColumn(TRY(in.DottedName()));
}

// `* SET (...) DROP (...)`: a list, not a tree, so that a long chain of them does not nest.
Status ParseStarSteps(TokenCursor& in, std::vector<SelectItem>& items) {
  Expr& star = items[0].expr;
  if (items.size() > 1 || star.kind != ExprKind::kStar || !star.path.empty() || !star.children.empty()) return {};
  while (in.PeekIs(0, {"SET", "RENAME", "DROP", "FILTER"}) && in.PeekIs(1, {"("})) {
    Expr step{.kind = ExprKind::kCall, .name = ToLower(in.PeekText())};
    step.span = in.Take().span;
    step.children = TRY(in.ListInParentheses([&](TokenCursor& at) { return ParseStepArgument(at, step.name); }));
    star.children.push_back(std::move(step));
  }
  return {};
}

Status ParseSelect(TokenCursor& in, SelectBlock& select) {
  select.distinct = in.AcceptUnlisted("DISTINCT");
  if (!select.distinct && !in.PeekIs(1, {",", "FROM"})) in.AcceptUnlisted("ALL");
  select.items = TRY(ParseSelectList(in));
  TRY(ParseStarSteps(in, select.items));
  if (in.Accept("FROM")) select.from = TRY(ParseFrom(in));
  while (in.AcceptUnlisted("LATERAL VIEW")) select.lateral_views.push_back(TRY(ParseLateralView(in)));
  TRY(in.Refuse({"PIVOT", "UNPIVOT", "TABLESAMPLE"}));
  TRY(ParseOptionalExpr(in, "WHERE", select.where));
  if (in.Accept("GROUP BY")) TRY(ParseGroupBy(in, select));
  TRY(ParseOptionalExpr(in, "HAVING", select.having));
  // Databricks takes these two in either order.
  TRY(ParseOptionalExpr(in, "QUALIFY", select.qualify));
  if (in.AcceptUnlisted("WINDOW")) select.windows = TRY(in.List(ParseNamedWindow));
  if (!select.qualify) TRY(ParseOptionalExpr(in, "QUALIFY", select.qualify));
  return {};
}

// `TABLE t` is `SELECT * FROM t`.
Status ParseWholeTable(TokenCursor& in, SelectBlock& select) {
  QualifiedName name = TRY(in.DottedName());
  select = SelectAll({name.span, Relation::Table{std::move(name)}});
  return {};
}

Result<MutableQuery> ParseQueryPrimary(TokenCursor& in) {
  const uint32_t mark = in.Mark();
  auto query = std::make_shared<Query>();
  if (in.Accept("SELECT")) {
    TRY(ParseSelect(in, query->body.emplace<SelectBlock>()));
  } else if (in.Accept("VALUES")) {
    query->body = TRY(ParseValues(in));
  } else if (in.AcceptUnlisted("TABLE")) {
    TRY(ParseWholeTable(in, query->body.emplace<SelectBlock>()));
  } else if (in.PeekIs(0, {"DESCRIBE", "DESC"})) {
    query->body = TRY(ParseDescribeAsQuery(in));
  } else {
    query->body = TRY(ParseSubquery(in)).query;
  }
  query->span = in.SpanFrom(mark);
  return query;
}

// INTERSECT binds tighter than UNION and EXCEPT.
Result<MutableQuery> ParseSetOperations(TokenCursor& in, Nesting& nesting, bool intersections_only) {
  const uint32_t mark = in.Mark();
  MutableQuery left = TRY(ParseQueryPrimary(in));
  while (true) {
    SetOperation operation;
    if (in.AcceptUnlisted("INTERSECT")) {
      operation.kind = SetOperation::Kind::kIntersect;
    } else if (!intersections_only && (in.AcceptUnlisted("EXCEPT") || in.AcceptUnlisted("MINUS"))) {
      operation.kind = SetOperation::Kind::kExcept;
    } else if (intersections_only || !in.Accept("UNION")) {
      return left;
    }
    operation.all = in.Accept("ALL");
    if (!operation.all) in.Accept("DISTINCT");

    const auto* chain = std::get_if<SetOperation>(&left->body);
    if (chain == nullptr || chain->kind != operation.kind || chain->all != operation.all) {
      TRY(nesting.Wrap());
      operation.inputs.push_back(std::exchange(left, std::make_shared<Query>()));
      left->body = operation;
    }
    Nesting inner(in);
    const bool intersects = operation.kind == SetOperation::Kind::kIntersect;
    QueryPtr right = TRY(intersects ? ParseQueryPrimary(in) : ParseSetOperations(in, inner, true));
    std::get<SetOperation>(left->body).inputs.push_back(std::move(right));
    left->span = in.SpanFrom(mark);
  }
}

Result<CommonTable> ParseCommonTable(TokenCursor& in) {
  CommonTable table{TRY(in.Name())};
  if (in.PeekIs(0, {"("}) && !AtQuery(in, 1)) table.column_aliases = TRY(in.NameList());
  in.Accept("AS");
  table.query = TRY(ParseSubquery(in)).query;
  return table;
}

Status ParseOrderAndLimit(TokenCursor& in, Query& query) {
  if (in.Accept("ORDER BY")) {
    const bool by_all = AtAll(in);
    query.order_by = TRY(ParseSortKeys(in));
    Expr& first = query.order_by[0].expr;
    if (by_all && first.kind == ExprKind::kColumn) first = {.kind = ExprKind::kStar, .span = first.span};
  }
  TRY(in.Refuse({"SORT BY", "CLUSTER BY", "DISTRIBUTE BY"}));
  if (!in.AcceptUnlisted("LIMIT ALL")) TRY(ParseOptionalExpr(in, "LIMIT", query.limit));
  return ParseOptionalExpr(in, "OFFSET", query.offset);
}

}  // namespace

bool AtQuery(const TokenCursor& in, size_t ahead) {
  // In `((SELECT 1) + 2)` the outer parenthesis holds an expression; in `((SELECT 1) UNION ...)`, a query.
  size_t open = 0;
  for (; open <= kMaxSqlNesting && in.PeekIs(ahead, {"("}); ++open) ++ahead;
  // Each of these keywords can also name a column.
  const bool is_column = in.PeekIs(ahead + 1, {",", ")", ".", "=", "["});
  if (is_column || !in.PeekIs(ahead, {"SELECT", "WITH", "VALUES", "TABLE"})) return false;
  for (size_t depth = open; open > 0 && in.Peek(ahead).kind != TokenKind::kEnd; ++ahead) {
    if (in.Peek(ahead).kind != TokenKind::kSymbol) continue;
    if (in.PeekText(ahead) == "(") ++depth;
    if (in.PeekText(ahead) != ")" || --depth >= open) continue;
    open = depth;
    if (!in.PeekIs(ahead + 1, {")", "UNION", "INTERSECT", "EXCEPT", "MINUS", "ORDER", "LIMIT", "OFFSET"})) return false;
  }
  return true;
}

Result<QueryPtr> ParseQuery(TokenCursor& in) {
  Nesting nesting(in);
  TRY(nesting.Check());
  const uint32_t mark = in.Mark();
  std::vector<CommonTable> with;
  if (in.Accept("WITH")) with = TRY(ParseCommonTables(in));
  MutableQuery query = TRY(ParseSetOperations(in, nesting, false));
  query->with = std::move(with);
  TRY(ParseOrderAndLimit(in, *query));
  query->span = in.SpanFrom(mark);
  return query;
}

Result<std::vector<CommonTable>> ParseCommonTables(TokenCursor& in) {
  TRY(in.Refuse({"RECURSIVE"}));
  return in.List(ParseCommonTable);
}

SelectBlock SelectAll(Relation relation) {
  return {.items = {{{.kind = ExprKind::kStar, .span = relation.span}}}, .from = std::move(relation)};
}

QueryPtr QueryOf(SelectBlock select, SourceSpan span) {
  return std::make_shared<Query>(Query{.span = span, .body = std::move(select)});
}

Result<std::vector<Expr>> ParseExprGroup(TokenCursor& in) {
  if (in.PeekIs(1, {")"}) && in.AcceptUnlisted("( )")) return std::vector<Expr>();
  const uint32_t mark = in.Mark();
  Expr expr = TRY(ParseExpr(in));
  const bool is_list = expr.kind == ExprKind::kCall && expr.name == "struct" && expr.span.begin == mark &&
                       in.source().TextOf(expr.span).starts_with('(');
  return is_list ? std::move(expr.children) : ExprList(std::move(expr));
}

Result<std::vector<SelectItem>> ParseSelectList(TokenCursor& in) {
  std::vector<SelectItem> items;
  do {
    if (items.size() == kMaxColumns) return TooManyColumns(in.source(), in.Peek().span);
    items.push_back(TRY(ParseSelectItem(in)));
  } while (in.Accept(","));
  return items;
}

Result<std::vector<SortKey>> ParseSortKeys(TokenCursor& in) { return in.List(ParseSortKey); }

Result<ValuesBlock> ParseValues(TokenCursor& in) {
  ValuesBlock values;
  do {
    const uint32_t mark = in.Mark();
    values.rows.push_back(TRY(ParseExprGroup(in)));
    const size_t width = values.rows.back().size();
    if (width > kMaxColumns) return TooManyColumns(in.source(), in.SpanFrom(mark));
    if (width == 0 || width != values.rows[0].size()) {
      return in.source().FailAt(in.SpanFrom(mark), "INVALID_INLINE_TABLE.NUM_COLUMNS_MISMATCH",
                                "Each row of VALUES needs the same number of values, and at least one.");
    }
  } while (in.Accept(","));
  return values;
}

}  // namespace lakeload
