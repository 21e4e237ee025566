// Variables, EXECUTE IMMEDIATE and widgets.

#include <utility>

#include "sql/parse/grammar.h"

namespace lakeload {
namespace {

Result<Statement> ParseDeclare(TokenCursor& in) {
  DeclareStatement declare{.or_replace = in.Accept("OR REPLACE")};
  if (in.AtName(1) && !in.PeekIs(1, {"DEFAULT"}) && !in.Accept("VARIABLE")) in.AcceptUnlisted("VAR");
  declare.names = TRY(in.List(&TokenCursor::DottedName));
  if (!in.PeekIs(0, {"DEFAULT", "="})) declare.type = TRY(ParseType(in));
  if (in.Accept("DEFAULT") || in.Accept("=")) {
    const uint32_t mark = in.Mark();
    declare.initial = TRY(ParseExpr(in));
    declare.initial_sql = in.BoundTextFrom(mark);
  }
  return declare;
}

Result<Statement> ParseSetVariable(TokenCursor& in) {
  SetVariableStatement set;
  if (in.PeekIs(0, {"("})) {
    set.names = TRY(in.ListInParentheses(&TokenCursor::DottedName));
    TRY(in.Expect("="));
    set.query = TRY(ParseSubquery(in)).query;
    return set;
  }
  do {
    set.names.push_back(TRY(in.DottedName()));
    TRY(in.Expect("="));
    set.values.push_back(TRY(ParseExpr(in)));
  } while (in.Accept(","));
  return set;
}

Result<Statement> ParseDropVariable(TokenCursor& in) {
  const bool if_exists = in.Accept("IF EXISTS");
  return DropVariableStatement{TRY(in.DottedName()), if_exists};
}

Result<ExecuteImmediateStatement::Argument> ParseArgument(TokenCursor& in) {
  ExecuteImmediateStatement::Argument argument{TRY(ParseExpr(in))};
  argument.name = TRY(in.Alias());
  return argument;
}

// `(a, b)` is the whole list, but `(a + b) * 2` and `(SELECT 1)` start an argument.
bool AtListInParentheses(const TokenCursor& in) {
  if (!in.PeekIs(0, {"("}) || AtQuery(in, 1)) return false;
  size_t ahead = 1;
  for (int depth = 1; depth > 0 && in.Peek(ahead).kind != TokenKind::kEnd; ++ahead)
    depth += int{in.PeekIs(ahead, {"("})} - int{in.PeekIs(ahead, {")"})};
  return in.Peek(ahead).kind == TokenKind::kEnd;
}

Result<Statement> ParseExecuteImmediate(TokenCursor& in) {
  ExecuteImmediateStatement execute{TRY(ParseExpr(in))};
  if (in.Accept("INTO")) execute.into = TRY(in.List(&TokenCursor::DottedName));
  if (in.Accept("USING"))
    execute.arguments = TRY(AtListInParentheses(in) ? in.ListInParentheses(ParseArgument) : in.List(ParseArgument));
  return execute;
}

Result<Statement> ParseCreateWidget(TokenCursor& in) {
  const bool has_choices = !in.Accept("TEXT");
  if (has_choices && !in.Accept("DROPDOWN") && !in.Accept("COMBOBOX")) TRY(in.Expect("MULTISELECT"));
  WidgetStatement widget{TRY(in.Name())};
  TRY(in.Expect("DEFAULT"));
  widget.default_value = TRY(in.String()).text;
  // They only fill a menu.
  if (has_choices && in.Accept("CHOICES")) TRY(ParseQuery(in));
  return widget;
}

Result<Statement> ParseRemoveWidget(TokenCursor& in) { return WidgetStatement{TRY(in.Name())}; }

}  // namespace

std::optional<Result<Statement>> AcceptScripting(TokenCursor& in) {
  if (in.AcceptUnlisted("DECLARE")) return ParseDeclare(in);
  if (in.AcceptUnlisted("EXECUTE IMMEDIATE")) return ParseExecuteImmediate(in);
  if (in.PeekIs(1, {"WIDGET"}) && in.AcceptUnlisted("CREATE WIDGET")) return ParseCreateWidget(in);
  if (in.PeekIs(1, {"WIDGET"}) && in.AcceptUnlisted("REMOVE WIDGET")) return ParseRemoveWidget(in);
  // `SET var.name = 1` and `SET var = 1` set keys.
  if (in.PeekIs(0, {"SET"}) && in.PeekIs(1, {"VAR", "VARIABLE"}) && (in.AtName(2) || in.PeekIs(2, {"("}))) {
    in.Take();
    in.Take();
    return ParseSetVariable(in);
  }
  if (in.PeekIs(0, {"DROP"}) && in.PeekIs(1, {"TEMPORARY", "TEMP"}) && in.PeekIs(2, {"VARIABLE", "VAR"})) {
    for (int word = 0; word < 3; ++word) in.Take();
    return ParseDropVariable(in);
  }
  return std::nullopt;
}

}  // namespace lakeload
