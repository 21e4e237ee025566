// The statements that tend Spark's caches and statistics. Lakeload needs neither.

#include <utility>

#include "sql/parse/grammar.h"

namespace lakeload {
namespace {

NoEffectStatement OnTable(QualifiedName name) {
  const SourceSpan span = name.span;
  return {QueryOf(SelectAll({span, Relation::Table{std::move(name)}}), span)};
}

Result<Statement> ParseCache(TokenCursor& in) {
  if (AtQuery(in) && !in.PeekIs(0, {"TABLE"})) return NoEffectStatement{TRY(ParseQuery(in))};
  in.Accept("LAZY");
  TRY(in.Expect("TABLE"));
  CreateViewStatement view{.name = TRY(in.DottedName()), .temporary = true};
  if (in.Accept("OPTIONS")) TRY(ParseSqlOptions(in));
  if (!in.Accept("AS") && in.AtEnd()) return OnTable(std::move(view.name));
  TRY(ParseViewQuery(in, view));
  return view;
}

Result<Statement> ParseUncache(TokenCursor& in) {
  const bool if_exists = in.Accept("IF EXISTS");
  QualifiedName name = TRY(in.DottedName());
  return if_exists ? NoEffectStatement() : OnTable(std::move(name));
}

Result<Statement> ParseAnalyze(TokenCursor& in) {
  NoEffectStatement analyze;
  if (in.Accept("TABLES")) {
    if (in.Accept("IN") || in.Accept("FROM")) TRY(in.DottedName());
  } else {
    TRY(in.Expect("TABLE"));
    analyze = OnTable(TRY(in.DottedName()));
    if (in.Accept("PARTITION")) TRY(in.ListInParentheses(ParseExpr));
  }
  // That one would add the statistics that a data file lacks.
  TRY(in.Refuse({"COMPUTE DELTA STATISTICS"}));
  TRY(in.Expect("COMPUTE STATISTICS"));
  if (!in.Accept("NOSCAN") && !in.Accept("FOR ALL COLUMNS") && in.Accept("FOR COLUMNS"))
    TRY(in.List(&TokenCursor::DottedName));
  return analyze;
}

Result<Statement> ParseRepair(TokenCursor& in) {
  NoEffectStatement repair = OnTable(TRY(in.DottedName()));
  if (!in.Accept("SYNC METADATA") && !in.Accept("SYNC PARTITIONS") && !in.Accept("ADD PARTITIONS"))
    in.Accept("DROP PARTITIONS");
  return repair;
}

}  // namespace

std::optional<Result<Statement>> AcceptCacheStatement(TokenCursor& in) {
  if (in.AcceptUnlisted("CACHE")) return ParseCache(in);
  if (in.AcceptUnlisted("UNCACHE TABLE")) return ParseUncache(in);
  if (in.AcceptUnlisted("CLEAR CACHE")) return NoEffectStatement();
  if (in.AcceptUnlisted("ANALYZE")) return ParseAnalyze(in);
  if (in.AcceptUnlisted("MSCK REPAIR TABLE") || in.AcceptUnlisted("REPAIR TABLE")) return ParseRepair(in);
  return std::nullopt;
}

}  // namespace lakeload
