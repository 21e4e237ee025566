#include "base/text.h"
#include "sources/http/rest.h"
#include "sql/parser.h"
#include "types/cast.h"

namespace lakeload {
namespace {

constexpr std::string_view kOffset = "current_offset()";

Result<HttpSettings> Settings(const Connection& connection) {
  HttpSettings settings{connection.options};
  if (!settings.Has("password") && !settings.Has("refresh_token")) {
    return Fail("INVALID_OPTIONS",
                "A workday_raas connection needs user and password, or client_id, client_secret, refresh_token and "
                "token_endpoint.");
  }
  settings.options["oauth_credential_exchange_method"] = "header_only";
  return settings;
}

std::string LiteralOf(const std::optional<CursorValue>& cursor) {
  if (!cursor) return "NULL";
  if (cursor->kind == CursorValue::Kind::kNumber) return "(" + cursor->ToText() + ")";
  return Format("{}'{}'", cursor->kind == CursorValue::Kind::kDate ? "DATE" : "TIMESTAMP", cursor->ToText());
}

// As on Databricks, a value in braces is SQL: `{ coalesce(current_offset(), date('2026-01-01')) }`.
Result<std::optional<std::string>> PromptValue(const PlanContext& context, const std::string& given,
                                               const std::optional<CursorValue>& from) {
  const std::string_view text = Trim(given);
  if (!text.starts_with('{') || !text.ends_with('}')) return given;
  const SqlSource source(ReplaceAll(text.substr(1, text.size() - 2), kOffset, LiteralOf(from)));
  const TypedExpr expr = TRY(Binder(context, source).BindExpr(TRY(ParseExpression(source)), {}));
  const Value value = TRY(Evaluate(context, expr));
  if (value.is_null()) return std::nullopt;
  if (expr.type.Is(TypeKind::kTimestamp)) return CursorValue::Time(value.integer()).ToText();
  return TRY(CastValue(value, expr.type, TypeKind::kString, context.session.zone)).text();
}

Result<Url> ReportUrl(const Url& base, const std::string& text) {
  if (text.starts_with('/')) return base.Below(text);
  const std::optional<Url> url = Url::Parse(text);
  if (url && url->IsWithin(base)) return *url;
  return Fail("INVALID_OPTIONS", "Give sourceUrl, the report's URL. It must be on the connection's host, {}.",
              base.origin);
}

Result<ApiTablePtr> Open(const Connection& /*connection*/, const ApiOptions& options,
                         std::unique_ptr<ApiClient> client) {
  TRY(options.AllowOnly(Format("sourceUrl {}", kRecordOptions)));
  for (const auto& [name, value] : options.parameters()) {
    if (value.contains(kOffset) && !options.Text("cursorColumn"))
      return Fail(kInvalidCursor, "{} needs cursorColumn, the report's field that it follows.", kOffset);
  }
  RestResource resource{.paging = {.kind = Paging::Kind::kSingle, .records = FieldPath{{.name = "Report_Entry"}}},
                        .parameter_value = PromptValue};
  resource.url = TRY(ReportUrl(client->base(), options.Text("sourceUrl").value_or(""))).With("format", "json");
  return OpenRestTable(std::move(resource), options, std::move(client));
}

Result<std::vector<SourceTable>> FindTables(const PlanContext& context, const Connection& connection,
                                            const TableSelection& selection, const ApiOptions& given) {
  ApiOptions options = given;
  // Databricks has retired it, as the prompts say the same.
  options.Remove("incremental");
  return OneRestTable(context, connection, selection, options);
}

}  // namespace

const ApiType& WorkdayType() {
  // Workday sends nothing while it runs a report.
  static const ApiType kType{"workday_raas", Settings, Open, FindTables, /*timeout_minutes=*/120};
  return kType;
}

}  // namespace lakeload
