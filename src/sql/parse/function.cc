// The statements about functions that are written in SQL.

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "sql/parse/grammar.h"

namespace lakeload {
namespace {

Result<FunctionDefinition::Parameter> ParseParameter(TokenCursor& in) {
  FunctionDefinition::Parameter parameter{TRY(in.Name())};
  parameter.type = TRY(ParseType(in));
  if (in.Accept("DEFAULT")) parameter.default_value = TRY(ParseExpr(in));
  if (in.Accept("COMMENT")) parameter.comment = TRY(in.String()).text;
  return parameter;
}

Status CheckParameters(const SqlSource& source, std::span<const FunctionDefinition::Parameter> parameters) {
  for (size_t i = 0; i < parameters.size(); ++i) {
    const Identifier& name = parameters[i].name;
    const auto is_same = [&](const auto& earlier) { return EqualsIgnoreCase(earlier.name.text, name.text); };
    if (i == kMaxColumns) return TooManyColumns(source, name.span);
    if (std::ranges::any_of(parameters.first(i), is_same))
      return source.FailAt(name.span, "DUPLICATE_ROUTINE_PARAMETER_NAMES", "Two parameters have this name.");
    if (i > 0 && parameters[i - 1].default_value && !parameters[i].default_value) {
      return source.FailAt(name.span, "USER_DEFINED_FUNCTIONS.NOT_A_VALID_DEFAULT_PARAMETER_POSITION",
                           "A parameter that follows one with a DEFAULT needs one too.");
    }
  }
  return {};
}

Status ParseResult(TokenCursor& in, FunctionDefinition& function) {
  function.returns_table = in.Accept("TABLE");
  if (!function.returns_table) {
    function.result = TRY(ParseType(in));
  } else if (in.PeekIs(0, {"("})) {
    const auto parse_column = [](TokenCursor& at) { return ParseColumn(at, /*in_table=*/false); };
    function.result = DataType::Struct(TRY(MakeSchema(in.source(), TRY(in.ListInParentheses(parse_column)))));
  }
  return {};
}

// In any order. The body itself shows whether it is deterministic and what it reads.
Status ParseCharacteristics(TokenCursor& in, FunctionDefinition& function) {
  while (!in.Accept("RETURN")) {
    TRY(in.Refuse({"LANGUAGE PYTHON", "LANGUAGE SCALA", "LANGUAGE JAVA", "SQL SECURITY INVOKER"}));
    const auto accept = [&](std::string_view phrase) { return in.AcceptUnlisted(phrase); };
    if (in.Accept("COMMENT")) {
      function.comment = TRY(in.String()).text;
    } else if (std::ranges::none_of(
                   Split(
                       "LANGUAGE SQL,DETERMINISTIC,NOT DETERMINISTIC,CONTAINS SQL,READS SQL DATA,SQL SECURITY DEFINER",
                       ','),
                   accept)) {
      return in.Unexpected();
    }
  }
  return {};
}

Result<Statement> ParseCreateFunction(TokenCursor& in) {
  CreateFunctionStatement create{.or_replace = in.Accept("OR REPLACE")};
  create.temporary = in.Accept("TEMPORARY") || in.AcceptUnlisted("TEMP");
  TRY(in.Expect("FUNCTION"));
  create.if_not_exists = !create.or_replace && in.Accept("IF NOT EXISTS");
  create.name = TRY(in.DottedName());
  if (in.PeekIs(0, {"AS"})) {
    return in.source().FailAt(in.Peek().span, "UNSUPPORTED_FEATURE",
                              "Lakeload does not support functions that are Java classes. Write it in SQL.");
  }
  const uint32_t mark = in.Mark();
  create.definition = TRY(ParseFunctionDefinition(in));
  create.sql = in.BoundTextFrom(mark);
  return create;
}

Result<Statement> ParseDropFunction(TokenCursor& in) {
  DropFunctionStatement drop{.temporary = in.Accept("TEMPORARY") || in.AcceptUnlisted("TEMP")};
  TRY(in.Expect("FUNCTION"));
  drop.if_exists = in.Accept("IF EXISTS");
  drop.name = TRY(in.DottedName());
  return drop;
}

Result<Statement> ParseDescribeFunction(TokenCursor& in) {
  TRY(in.Expect("FUNCTION"));
  const bool extended = in.AtName(1) && in.Accept("EXTENDED");
  return DescribeFunctionStatement{TRY(in.DottedName()), extended};
}

Result<Statement> ParseShowFunctions(TokenCursor& in) {
  ShowFunctionsStatement show{.shows_users = !in.Accept("SYSTEM"), .shows_system = !in.Accept("USER")};
  in.Accept("ALL");
  TRY(in.Expect("FUNCTIONS"));
  if (in.Accept("IN") || in.Accept("FROM")) show.schema = TRY(in.DottedName());
  in.Accept("LIKE");
  if (in.AtName()) {
    const Identifier name = TRY(in.Name());
    show.pattern = {name.text, name.span};
  } else if (!in.AtEnd()) {
    show.pattern = TRY(in.String());
  }
  return show;
}

Result<Identifier> ParseGrantee(TokenCursor& in) {
  if (!in.AtString()) return in.Name();
  const StringLiteral name = TRY(in.String());
  return Identifier{name.text, name.span};
}

// To call a function is to select from the view that keeps it.
Result<Statement> ParseGrantExecute(TokenCursor& in, bool revokes) {
  GovernanceStatement::Grant grant{revokes, {{"SELECT", in.Peek().span}}};
  TRY(in.Expect("EXECUTE ON FUNCTION"));
  QualifiedName view = FunctionViewName(TRY(in.DottedName()));
  TRY(in.Expect(revokes ? "FROM" : "TO"));
  grant.principals = TRY(in.List(ParseGrantee));
  return GovernanceStatement{.kind = ObjectKind::kTable, .name = std::move(view), .form = std::move(grant)};
}

}  // namespace

Result<FunctionDefinition> ParseFunctionDefinition(TokenCursor& in) {
  FunctionDefinition function;
  if (!in.Accept("( )")) function.parameters = TRY(in.ListInParentheses(ParseParameter));
  TRY(CheckParameters(in.source(), function.parameters));
  if (in.Accept("RETURNS")) TRY(ParseResult(in, function));
  TRY(ParseCharacteristics(in, function));
  const uint32_t mark = in.Mark();
  if (function.returns_table || (AtQuery(in) && !in.PeekIs(0, {"("}))) {
    function.body = {.kind = ExprKind::kSubquery, .query = TRY(ParseQuery(in))};
    function.body.span = in.SpanFrom(mark);
  } else {
    function.body = TRY(ParseExpr(in));
  }
  function.body_span = in.SpanFrom(mark);
  return function;
}

std::optional<Result<Statement>> AcceptFunctionStatement(TokenCursor& in) {
  size_t kind_at = in.PeekIs(1, {"OR"}) && in.PeekIs(2, {"REPLACE"}) ? 3 : 1;
  if (in.PeekIs(kind_at, {"TEMPORARY", "TEMP"})) ++kind_at;
  if (in.PeekIs(kind_at, {"FUNCTION"}) && in.AtName(kind_at + 1)) {
    if (in.Accept("CREATE")) return ParseCreateFunction(in);
    if (in.Accept("DROP")) return ParseDropFunction(in);
    if (in.Accept("DESCRIBE") || in.AcceptUnlisted("DESC")) return ParseDescribeFunction(in);
  }
  if (in.PeekIs(in.PeekIs(1, {"USER", "SYSTEM", "ALL"}) ? 2 : 1, {"FUNCTIONS"}) && in.Accept("SHOW"))
    return ParseShowFunctions(in);
  if (in.PeekIs(1, {"EXECUTE"}) && in.PeekIs(3, {"FUNCTION"})) {
    if (in.Accept("GRANT")) return ParseGrantExecute(in, /*revokes=*/false);
    if (in.Accept("REVOKE")) return ParseGrantExecute(in, /*revokes=*/true);
  }
  return std::nullopt;
}

}  // namespace lakeload
