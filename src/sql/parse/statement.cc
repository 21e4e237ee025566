#include <charconv>
#include <unordered_set>
#include <utility>

#include "sql/parse/grammar.h"
#include "sql/secret_text.h"
#include "types/calendar.h"

namespace lakeload {
namespace {

Result<StringLiteral> ParseOptionValue(TokenCursor& in) {
  const uint32_t mark = in.Mark();
  const std::string sign = in.Peek(1).kind == TokenKind::kNumber && in.AcceptUnlisted("-") ? "-" : "";
  if (in.Peek().kind != TokenKind::kNumber && !in.PeekIs(0, {"TRUE", "FALSE"})) return in.String();
  const std::string text = sign + ToLower(in.source().TextOf(in.Take().span));
  return StringLiteral{text, in.SpanFrom(mark)};
}

// These keywords can also name a table, which they do unless a name follows them.
bool AcceptBeforeName(TokenCursor& in, std::string_view keyword) { return in.AtName(1) && in.Accept(keyword); }

std::optional<ObjectKind> AcceptContainerKind(TokenCursor& in) {
  if (AcceptBeforeName(in, "CATALOG")) return ObjectKind::kCatalog;
  if (AcceptBeforeName(in, "SCHEMA") || AcceptBeforeName(in, "DATABASE")) return ObjectKind::kSchema;
  return std::nullopt;
}

// Where Delta takes a table, it takes 'path' for delta.`path`.
Result<QualifiedName> ParseTableOrPath(TokenCursor& in) {
  if (!in.AtString()) return in.DottedName();
  StringLiteral path = TRY(in.String());
  return QualifiedName{{"delta", std::move(path.text)}, path.span};
}

Result<std::optional<int64_t>> ParseLimit(TokenCursor& in) {
  if (!in.Accept("LIMIT")) return std::nullopt;
  return TRY(in.WholeNumber());
}

Result<Statement> ParseDrop(TokenCursor& in) {
  DropStatement drop;
  if (const std::optional<ObjectKind> kind = AcceptContainerKind(in)) {
    drop.kind = *kind;
  } else if (in.Accept("VOLUME")) {
    drop.kind = ObjectKind::kVolume;
  } else if (in.Accept("EXTERNAL LOCATION")) {
    drop.kind = ObjectKind::kLocation;
  } else if (in.Accept("STORAGE CREDENTIAL")) {
    drop.kind = ObjectKind::kCredential;
  } else if (in.Accept("CONNECTION")) {
    drop.kind = ObjectKind::kConnection;
  } else if (in.Accept("SECRET SCOPE")) {
    drop.kind = ObjectKind::kSecretScope;
  } else if (in.Accept("INGESTION PIPELINE")) {
    drop.kind = ObjectKind::kIngestionPipeline;
  } else if (in.Accept("VIEW")) {
    drop.is_view = true;
  } else {
    drop.refreshed = AcceptRefreshedKind(in);
    if (!drop.refreshed) TRY(in.Expect("TABLE"));
  }
  drop.if_exists = in.Accept("IF EXISTS");
  drop.name = TRY(in.DottedName());
  if (drop.kind == ObjectKind::kCatalog || drop.kind == ObjectKind::kSchema) {
    drop.cascade = in.Accept("CASCADE");
    if (!drop.cascade) in.Accept("RESTRICT");
  }
  drop.purges = drop.kind <= ObjectKind::kVolume && in.Accept("PURGE");
  return drop;
}

Result<Statement> ParseUndrop(TokenCursor& in) {
  UndropStatement undrop;
  if (in.Accept("VOLUME")) {
    undrop.kind = ObjectKind::kVolume;
  } else if (!AcceptRefreshedKind(in)) {
    TRY(in.Expect("TABLE"));
  }
  if (in.Accept("WITH ID")) {
    undrop.id = TRY(in.String());
  } else {
    undrop.name = TRY(in.DottedName());
  }
  return undrop;
}

Result<Statement> ParseUse(TokenCursor& in) {
  if (in.PeekIs(0, {"CATALOG"}) && (in.Peek(1).kind == TokenKind::kString || in.PeekIs(1, {":"}))) {
    in.Take();
    StringLiteral name = TRY(in.String());
    return UseStatement{ObjectKind::kCatalog, {{std::move(name.text)}, name.span}};
  }
  const ObjectKind kind = AcceptContainerKind(in).value_or(ObjectKind::kSchema);
  return UseStatement{kind, TRY(in.DottedName())};
}

bool AcceptIn(TokenCursor& in) { return in.Accept("IN") || in.Accept("FROM"); }

Result<Statement> ParseShowObjects(TokenCursor& in, ObjectKind kind, bool only_views = false) {
  ShowObjectsStatement show{.kind = kind, .only_views = only_views};
  if (kind != ObjectKind::kCatalog && AcceptIn(in)) show.parent = TRY(in.DottedName());
  if (in.Accept("LIKE") || in.AtString()) show.pattern = TRY(in.String());
  return show;
}

Result<Statement> ParseShowDropped(TokenCursor& in, ObjectKind kind) {
  ShowDroppedStatement show{.kind = kind};
  if (AcceptIn(in)) show.schema = TRY(in.DottedName());
  show.limit = TRY(ParseLimit(in));
  return show;
}

Result<Statement> ParseShowColumns(TokenCursor& in) {
  if (!AcceptIn(in)) return in.Unexpected();
  QualifiedName table = TRY(in.DottedName());
  if (table.parts.size() == 1 && AcceptIn(in))
    table.parts.insert_range(table.parts.begin(), TRY(in.DottedName()).parts);
  return ShowColumnsStatement{std::move(table)};
}

Result<Statement> ParseShowProperties(TokenCursor& in) {
  ShowPropertiesStatement show{TRY(in.DottedName())};
  if (in.Accept("(")) {
    show.key = TRY(ParseOptionKey(in));
    TRY(in.Expect(")"));
  }
  return show;
}

Result<Statement> ParseShow(TokenCursor& in) {
  if (in.Accept("CATALOGS")) return ParseShowObjects(in, ObjectKind::kCatalog);
  if (in.Accept("SCHEMAS") || in.AcceptUnlisted("DATABASES")) return ParseShowObjects(in, ObjectKind::kSchema);
  if (in.Accept("TABLES"))
    return in.Accept("DROPPED") ? ParseShowDropped(in, ObjectKind::kTable) : ParseShowObjects(in, ObjectKind::kTable);
  if (in.Accept("VIEWS")) return ParseShowObjects(in, ObjectKind::kTable, /*only_views=*/true);
  if (in.Accept("VOLUMES"))
    return in.Accept("DROPPED") ? ParseShowDropped(in, ObjectKind::kVolume) : ParseShowObjects(in, ObjectKind::kVolume);
  if (in.Accept("COLUMNS")) return ParseShowColumns(in);
  if (in.Accept("TBLPROPERTIES")) return ParseShowProperties(in);
  TRY(in.Expect("CREATE TABLE"));
  return ShowCreateTableStatement{TRY(in.DottedName())};
}

Result<Statement> ParseDescribe(TokenCursor& in) {
  const bool has_operand = in.Peek(1).kind != TokenKind::kEnd && !in.PeekIs(1, {"."});
  const bool names_query = has_operand && AtQuery(in, 1) && in.Accept("QUERY");
  if (names_query || (has_operand && AtQuery(in) && !in.PeekIs(0, {"TABLE"})))
    return DescribeQueryStatement{TRY(ParseQuery(in))};
  if (has_operand && in.Accept("DETAIL")) return DescribeDetailStatement{TRY(ParseTableOrPath(in))};
  if (has_operand && in.Accept("HISTORY")) {
    QualifiedName table = TRY(ParseTableOrPath(in));
    return DescribeHistoryStatement{std::move(table), TRY(ParseLimit(in))};
  }
  const std::optional<ObjectKind> kind = AcceptBeforeName(in, "VOLUME") ? ObjectKind::kVolume : AcceptContainerKind(in);
  if (!kind) AcceptBeforeName(in, "TABLE");
  const bool extended = AcceptBeforeName(in, "EXTENDED") || AcceptBeforeName(in, "FORMATTED");
  // Two names in a row start with a misspelled keyword.
  if (in.AtName() && in.AtName(1)) return in.Unexpected();
  QualifiedName name = TRY(in.DottedName());
  if (kind) return DescribeObjectStatement{*kind, std::move(name)};
  return DescribeTableStatement{std::move(name), extended};
}

Result<Statement> ParseList(TokenCursor& in) {
  ListStatement list{TRY(in.String())};
  list.access = TRY(ParseStorageAccess(in));
  list.limit = TRY(ParseLimit(in));
  return list;
}

Result<Statement> ParsePut(TokenCursor& in) {
  PutStatement put{TRY(in.String())};
  TRY(in.Expect("INTO"));
  put.volume_file = TRY(in.String());
  put.overwrite = in.Accept("OVERWRITE");
  return put;
}

Result<Statement> ParseGet(TokenCursor& in) {
  GetStatement get{TRY(in.String())};
  TRY(in.Expect("TO"));
  get.local_file = TRY(in.String());
  return get;
}

Result<Statement> ParseSetTimeZone(TokenCursor& in) {
  const SourceSpan span = in.Peek().span;
  if (in.Accept("LOCAL")) return SetTimeZoneStatement{{"UTC", span}};
  if (!AtInterval(in)) return SetTimeZoneStatement{TRY(in.String())};
  const Expr offset = TRY(ParseInterval(in));
  const int64_t micros = offset.value.integer();
  if (!offset.type.Is(TypeKind::kDayTimeInterval) || micros % kMicrosPerMinute != 0) {
    return in.source().FailAt(offset.span, "INVALID_INTERVAL_FORMAT", "A time zone's offset is hours and minutes.");
  }
  const int64_t minutes = std::abs(micros / kMicrosPerMinute);
  return SetTimeZoneStatement{
      {Format("{}{:02}:{:02}", micros < 0 ? "-" : "+", minutes / 60, minutes % 60), offset.span}};
}

// Users' own keys may hold hyphens, and Hive's scripts put `hivevar:` before them.
Result<std::string> ParseSettingKey(TokenCursor& in) {
  if (in.PeekIs(0, {"HIVEVAR", "HIVECONF"}) && in.PeekIs(1, {":"})) {
    in.Take();
    in.Take();
  }
  std::string key = TRY(ParseOptionKey(in)).text;
  while (in.AcceptUnlisted("-")) key += "-" + TRY(ParseOptionKey(in)).text;
  return key;
}

Result<Statement> ParseSet(TokenCursor& in, bool resets) {
  SetStatement set{.resets = resets};
  if (in.AtEnd()) return set;
  set.key = TRY(ParseSettingKey(in));
  if (resets || !in.Accept("=")) return set;
  if (in.AtEnd()) return SetStatement{set.key, ""};
  const uint32_t mark = in.Mark();
  const bool is_parameter = in.PeekIs(0, {":"});
  if (in.AtString()) set.value = TRY(in.String()).text;
  if (is_parameter && in.AtEnd()) return set;
  if (!in.AtEnd()) set.value.reset();
  while (!in.AtEnd()) in.Take();
  set.written = in.source().TextOf(in.SpanFrom(mark));
  if (!set.value) set.value = set.written;
  return set;
}

// After EXPLAIN. Each mode gives the same text.
Result<Statement> ParseExplain(TokenCursor& in) {
  const SourceSpan span = in.Peek().span;
  if (in.PeekIs(0, {"EXTENDED", "FORMATTED", "COST", "CODEGEN"})) in.Take();
  if (AtQuery(in)) return ExplainQueryStatement{TRY(ParseQuery(in))};
  return in.source().FailAt(span, "UNSUPPORTED_FEATURE", "EXPLAIN takes a query or COPY INTO.");
}

Result<Statement> ParseRestore(TokenCursor& in) {
  if (!in.PeekIs(1, {"TO"})) in.Accept("TABLE");
  RestoreStatement restore{{TRY(ParseTableOrPath(in))}};
  in.Accept("TO");
  TRY(ParseTimeTravel(in, restore.table));
  if (!restore.table.version && !restore.table.timestamp) return in.Unexpected("VERSION AS OF or TIMESTAMP AS OF");
  return restore;
}

Result<Statement> ParseOptimize(TokenCursor& in) {
  OptimizeStatement optimize{TRY(ParseTableOrPath(in))};
  optimize.is_full = in.Accept("FULL");
  optimize.where = TRY(ParseWhere(in));
  if (in.Accept("ZORDER BY")) {
    optimize.zorder_by =
        TRY(in.PeekIs(0, {"("}) ? in.ListInParentheses(&TokenCursor::DottedName) : in.List(&TokenCursor::DottedName));
  }
  return optimize;
}

Result<double> ParseHours(TokenCursor& in) {
  const std::string_view text = in.PeekText();
  double hours = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), hours);
  if (in.Peek().kind != TokenKind::kNumber || error != std::errc() || end != text.end())
    return in.Unexpected("a number");
  in.Take();
  TRY(in.Expect("HOURS"));
  return hours;
}

Result<Statement> ParseVacuum(TokenCursor& in) {
  VacuumStatement vacuum{TRY(ParseTableOrPath(in))};
  TRY(in.Refuse({"LITE", "USING INVENTORY"}));
  in.AcceptUnlisted("FULL");
  if (in.Accept("RETAIN")) vacuum.retain_hours = TRY(ParseHours(in));
  vacuum.dry_run = in.Accept("DRY RUN");
  return vacuum;
}

Result<std::vector<SqlOption>> ParseOptionList(TokenCursor& in, Result<SqlOption> (*parse)(TokenCursor&)) {
  if (in.PeekIs(1, {")"}) && in.Accept("( )")) return std::vector<SqlOption>();
  std::vector<SqlOption> options = TRY(in.ListInParentheses(parse));
  std::unordered_set<std::string> keys;
  for (const SqlOption& option : options) {
    if (!keys.insert(ToLower(option.key.text)).second) {
      return in.source().FailAt(option.key.span, "DUPLICATE_KEY", "This key is given twice.");
    }
  }
  return options;
}

Result<SqlOption> ParseSecretOption(TokenCursor& in) {
  StringLiteral key = TRY(ParseOptionKey(in));
  in.Accept("=");
  if (!in.PeekIs(0, {"SECRET"})) return SqlOption{std::move(key), TRY(ParseOptionValue(in))};
  const Expr call = TRY(ParseExpr(in));
  return SqlOption{std::move(key), {TRY(in.Evaluate(call)), call.span}};
}

}  // namespace

Result<SqlOption> ParseSqlOption(TokenCursor& in) {
  StringLiteral key = TRY(ParseOptionKey(in));
  in.Accept("=");
  return SqlOption{std::move(key), TRY(ParseOptionValue(in))};
}

Result<Statement> ParseStatement(TokenCursor& in) {
  if (in.PeekIs(0, {"WITH"})) return ParseWith(in);
  if (in.PeekIs(0, {"SELECT", "VALUES", "TABLE", "("})) return QueryStatement{TRY(ParseQuery(in))};
  for (const auto accept : {AcceptScripting, AcceptFunctionStatement, AcceptCacheStatement, AcceptIngestion}) {
    if (std::optional<Result<Statement>> statement = accept(in)) return *std::move(statement);
  }
  if (std::optional<Result<Statement>> governance = AcceptGovernance(in)) return *std::move(governance);
  if (in.Accept("COPY INTO")) return ParseCopyInto(in);
  if (in.Accept("EXPLAIN COPY INTO")) {
    Statement copy = TRY(ParseCopyInto(in));
    std::get<CopyIntoStatement>(copy).explains = true;
    return copy;
  }
  if (in.AcceptUnlisted("EXPLAIN")) return ParseExplain(in);
  if (in.Accept("CREATE") || in.PeekIs(0, {"CONVERT"})) return ParseCreate(in);
  if (in.PeekIs(0, {"APPLY", "AUTO"})) return ParseFlow(in, std::nullopt);
  if (in.Accept("INSERT")) return ParseInsert(in);
  if (in.Accept("DELETE FROM")) return ParseDelete(in);
  if (in.Accept("UPDATE")) return ParseUpdate(in);
  if (in.Accept("MERGE")) return ParseMerge(in);
  if (in.Accept("ALTER")) return ParseAlter(in);
  if (in.Accept("COMMENT ON")) return ParseCommentOn(in);
  if (in.Accept("RESTORE")) return ParseRestore(in);
  if (in.Accept("OPTIMIZE")) return ParseOptimize(in);
  if (in.Accept("VACUUM")) return ParseVacuum(in);
  if (in.Accept("DROP")) return ParseDrop(in);
  if (in.Accept("UNDROP")) return ParseUndrop(in);
  if (in.Accept("USE")) return ParseUse(in);
  if (in.Accept("SHOW")) return ParseShow(in);
  if (in.Accept("DESCRIBE") || in.AcceptUnlisted("DESC")) return ParseDescribe(in);
  if (in.Accept("TRUNCATE TABLE")) {
    TruncateStatement truncate{TRY(in.DottedName())};
    TRY(in.Refuse({"PARTITION"}));
    return truncate;
  }
  if (in.Accept("LIST")) return ParseList(in);
  if (in.Accept("PUT")) return ParsePut(in);
  if (in.Accept("GET")) return ParseGet(in);
  if (in.Accept("REMOVE")) return RemoveStatement{TRY(in.String())};
  if (in.AcceptUnlisted("SET TIME ZONE")) return ParseSetTimeZone(in);
  if (in.Accept("SET")) return ParseSet(in, /*resets=*/false);
  if (in.Accept("RESET")) return ParseSet(in, /*resets=*/true);
  if (in.Accept("REFRESH")) return ParseRefresh(in);
  TRY(in.Refuse({"REPLACE", "FSCK"}));
  return in.Unexpected("SELECT");
}

Result<SelectBlock> ParseDescribeAsQuery(TokenCursor& in) {
  const uint32_t mark = in.Take().span.begin;
  // Each level would run a statement of its own.
  if (std::holds_alternative<DescribeQueryStatement>(TRY(ParseDescribe(in))))
    return in.source().FailAt(in.SpanFrom(mark), "UNSUPPORTED_FEATURE", "A query cannot hold DESCRIBE QUERY.");
  const SourceSpan span = in.SpanFrom(mark);
  Expr call = MakeCall(kDescribeCall, ExprList(MakeLiteral({in.BoundTextFrom(mark), span})), span);
  return SelectAll({span, Relation::Function{std::move(call)}});
}

Result<StringLiteral> ParseOptionKey(TokenCursor& in) {
  // The value may follow without `=`.
  if (!in.AtName()) return in.String(/*joins_neighbours=*/false);
  const QualifiedName name = TRY(in.DottedName());
  return StringLiteral{Join(name.parts, "."), name.span};
}

bool IsReservedProperty(std::string_view key) {
  const std::string lower = ToLower(key);
  return lower.starts_with("lakeload.definition.") || lower.starts_with("lakeload.expect") ||
         lower == "lakeload.streamid";
}

Result<std::vector<SqlOption>> ParseTableProperties(TokenCursor& in) {
  std::vector<SqlOption> properties = TRY(ParseSqlOptions(in));
  for (const SqlOption& property : properties) {
    if (IsSecretProperty(property.key.text, property.value.text)) {
      return in.source().FailAt(
          property.key.span, "UNSUPPORTED_FEATURE.SECRET_IN_PROPERTY",
          "This property seems to hold a credential, which the table's log would keep for all its "
          "readers to see. Put keys in a STORAGE CREDENTIAL or a CONNECTION.");
    }
    if (!IsReservedProperty(property.key.text)) continue;
    return in.source().FailAt(property.key.span, "DELTA_CANNOT_MODIFY_TABLE_PROPERTY",
                              "Only the definition of a streaming table or a materialized view sets this.");
  }
  return properties;
}

Result<std::vector<SqlOption>> ParseSqlOptions(TokenCursor& in) { return ParseOptionList(in, ParseSqlOption); }
Result<std::vector<SqlOption>> ParseSecretOptions(TokenCursor& in) { return ParseOptionList(in, ParseSecretOption); }

}  // namespace lakeload
