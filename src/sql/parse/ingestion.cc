#include "sql/parse/grammar.h"

namespace lakeload {
namespace {

Result<IngestionObject> ParseObject(TokenCursor& in) {
  IngestionObject object{.is_schema = in.Accept("SCHEMA") || in.AcceptUnlisted("DATABASE")};
  if (!object.is_schema) TRY(in.Expect("TABLE"));
  object.source = TRY(in.DottedName());
  if (in.Accept("AS")) object.destination = TRY(in.DottedName());
  if (in.Accept("OPTIONS")) object.options = TRY(ParseSqlOptions(in));
  return object;
}

// From the name on.
Result<Statement> ParseCreateIngestion(TokenCursor& in, CreateIngestionStatement create) {
  create.if_not_exists = !create.or_refresh && !create.or_replace && in.Accept("IF NOT EXISTS");
  create.name = TRY(in.Name());
  TRY(in.Expect("FROM CONNECTION"));
  create.connection = TRY(in.Name());
  create.objects = TRY(in.List(ParseObject));
  TRY(in.Expect("INTO"));
  create.schema = TRY(in.DottedName());
  if (in.Accept("OPTIONS")) create.options = TRY(ParseSqlOptions(in));
  create.is_continuous = in.Accept("SCHEDULE CONTINUOUS") || in.Accept("CONTINUOUS");
  if (!create.is_continuous) create.schedule = TRY(ParseSchedule(in));
  return create;
}

Result<Statement> ParseRefreshIngestion(TokenCursor& in) {
  RefreshIngestionStatement refresh{TRY(in.Name())};
  refresh.full = in.Accept("FULL");
  if (refresh.full && in.PeekIs(0, {"("})) refresh.tables = TRY(in.ListInParentheses(&TokenCursor::DottedName));
  refresh.is_continuous = in.Accept("CONTINUOUS");
  return refresh;
}

Result<Statement> ParseDescription(TokenCursor& in) {
  return GovernanceStatement{
      .kind = ObjectKind::kIngestionPipeline, .name = TRY(in.DottedName()), .form = GovernanceStatement::Show()};
}

}  // namespace

std::optional<Result<Statement>> AcceptIngestion(TokenCursor& in) {
  // Without this, a syntax error in any other statement would be reported too far to the right.
  const size_t at = in.PeekIs(1, {"OR"}) ? 3 : 1;
  if (!in.PeekIs(at, {"INGESTION"}) || !in.PeekIs(at + 1, {"PIPELINE", "PIPELINES"})) return std::nullopt;
  if (in.Accept("CREATE INGESTION PIPELINE")) return ParseCreateIngestion(in, {});
  if (in.Accept("CREATE OR REFRESH INGESTION PIPELINE")) return ParseCreateIngestion(in, {.or_refresh = true});
  if (in.Accept("CREATE OR REPLACE INGESTION PIPELINE")) return ParseCreateIngestion(in, {.or_replace = true});
  if (in.Accept("REFRESH INGESTION PIPELINE")) return ParseRefreshIngestion(in);
  if (in.Accept("SHOW INGESTION PIPELINES"))
    return GovernanceStatement{.kind = ObjectKind::kIngestionPipeline, .form = GovernanceStatement::Show()};
  if (in.Accept("DESCRIBE INGESTION PIPELINE") || in.Accept("DESC INGESTION PIPELINE")) return ParseDescription(in);
  return std::nullopt;
}

}  // namespace lakeload
