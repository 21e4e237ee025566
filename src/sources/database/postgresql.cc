#include "sources/database/postgresql.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "sql/parser.h"

namespace lakeload {
namespace {

// By pg_type.typname. Any other type comes as its text, which loses nothing.
constexpr auto kNativeTypes = std::to_array<std::pair<std::string_view, TypeKind>>({
    {"bool", TypeKind::kBoolean},
    {"int2", TypeKind::kShort},
    {"int4", TypeKind::kInt},
    {"int8", TypeKind::kLong},
    {"float4", TypeKind::kFloat},
    {"float8", TypeKind::kDouble},
    {"text", TypeKind::kString},
    {"varchar", TypeKind::kString},
    {"bpchar", TypeKind::kString},
    {"bytea", TypeKind::kBinary},
    {"date", TypeKind::kDate},
    {"timestamp", TypeKind::kTimestamp},
    {"timestamptz", TypeKind::kTimestamp},
});

constexpr std::string_view kAttributes =
    "SELECT attnum, attname, atttypid, atttypmod FROM pg_catalog.pg_attribute "
    "WHERE attrelid = {} AND attnum > 0 AND NOT attisdropped";

// Such columns, with domains resolved to the types below them.
constexpr std::string_view kColumns = R"((WITH RECURSIVE typed (attnum, attname, id, modifier) AS (
  {}
  UNION ALL
  SELECT attnum, attname, typbasetype, typtypmod FROM typed JOIN pg_catalog.pg_type ON oid = id WHERE typtype = 'd')
SELECT attnum, attname, typcategory, pg_catalog.format_type(id, modifier) AS spelled,
  CASE WHEN typnamespace = 'pg_catalog'::regnamespace THEN ltrim(typname, '_') ELSE '' END AS base
FROM typed JOIN pg_catalog.pg_type ON oid = id WHERE typtype <> 'd') c ORDER BY attnum)";

// An index lets several rows be NULL, and does not reach into the tables that inherit.
constexpr std::string_view kUniqueKeys = R"(pg_catalog.pg_index JOIN pg_catalog.pg_class c ON c.oid = indrelid
JOIN pg_catalog.pg_attribute ON attrelid = indrelid AND attnum = ANY (indkey)
WHERE indrelid = {} AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL
  AND (relkind = 'p' OR NOT relhassubclass)
  AND NOT EXISTS (SELECT FROM pg_catalog.pg_attribute a
                  WHERE a.attrelid = indrelid AND a.attnum = ANY (indkey) AND NOT a.attnotnull))";

// STRING for a number without a stated precision, or with one that no DECIMAL has.
DataType NumericType(std::string_view spelled) {
  const size_t open = spelled.find('(');
  if (open == std::string_view::npos) return TypeKind::kString;
  return ParseDataType(Format("DECIMAL{})", spelled.substr(open, spelled.find(')') - open)))
      .value_or(TypeKind::kString);
}

// Spark gives these ends for the infinities.
std::pair<std::string, std::string> EndsOfTime(std::string_view base) {
  if (base == "date") return {"9999-12-31", "0001-01-01"};
  const std::string_view offset = base == "timestamptz" ? "+00" : "";
  return {Format("9999-12-31 23:59:59.999{}", offset), Format("0001-01-01 00:00:00{}", offset)};
}

// An ARRAY has one dimension. Only a failing cast can raise an error in a query.
std::string InOneDimension(const std::string& quoted, std::string_view element, const std::string& values) {
  return Format(
      "CASE WHEN array_ndims({0}) > 1 THEN ARRAY[('an array of several dimensions: ' || "
      "{0}::text)::int]::text[]::{1}[] "
      "ELSE {2} END",
      quoted, element, values);
}

RemoteColumn ColumnOf(const std::string& name, std::string_view category, std::string_view base,
                      std::string_view spelled) {
  const std::string quoted = PostgresqlSession::Quote(name);
  const auto* native = std::ranges::find(kNativeTypes, base, [](const auto& type) { return type.first; });
  const bool is_native = native != kNativeTypes.end();
  const DataType type = is_native ? native->second : (base == "numeric" ? NumericType(spelled) : TypeKind::kString);
  const auto [last, first] = EndsOfTime(base);
  // A cast to text adds /32 to the address of a host, which PostgreSQL's own output does not.
  const bool is_address = base == "inet";
  if (category == "A" && spelled.ends_with("[]")) {
    const std::string_view element = is_native && !type.IsDatetime() ? base : "text";
    std::string values = Format("{}::{}[]", quoted, element);
    if (type.IsDatetime())
      values = Format("array_replace(array_replace({}, 'infinity', '{}'), '-infinity', '{}')", values, last, first);
    const std::string cast = InOneDimension(quoted, element, values);
    if (!is_address) return {name, DataType::Array(type), cast};
    return {name, DataType::Array(type), InOneDimension(quoted, element, quoted + "::text::text[]"), cast};
  }
  if (is_address) return {name, type, Format("abbrev({}::inet)", quoted), quoted + "::text"};
  if (!type.IsDatetime()) return {name, type, is_native ? Format("{}::{}", quoted, base) : quoted + "::text"};
  return {
      name, type,
      Format("CASE WHEN isfinite({0}) THEN {0}::{1} WHEN {0} > 'epoch' THEN '{2}' WHEN {0} < 'epoch' THEN '{3}' END",
             quoted, base, last, first)};
}

// Versions 6 and 7 start with the time.
bool IsOrderedUuid(std::string_view text) {
  constexpr size_t kVersionAt = 14;
  return text[kVersionAt] == '6' || text[kVersionAt] == '7';
}

class Postgresql final : public RemoteDatabase {
 public:
  Postgresql(const std::shared_ptr<PostgresqlSession>& session, TimeZone zone)
      : RemoteDatabase(session, std::move(zone)), session_(*session) {}

  Result<RemoteTable> DescribeQuery(const std::string& query) override {
    std::vector<std::string> attributes;
    for (const TextRow& column : TRY(session_.DescribeQuery(query)))
      attributes.push_back(
          Format("({}, {}, {}::oid, {})", attributes.size(), StandardString(column[0]), column[1], column[2]));
    if (attributes.empty()) return Fail("INVALID_OPTIONS", "The query gives no columns.");
    return RemoteTable{AsRelation(query), TRY(PostgresqlColumns(session_, "VALUES " + Join(attributes, ", ")))};
  }

  // A partition's rows are its parent's.
  Result<std::vector<std::string>> ListTables(const std::string& schema) override {
    const std::string exact = StandardString(Quote(schema));
    const Value id =
        TRY(Texts({"id::oid"}, Format("coalesce(to_regnamespace({}), to_regnamespace({})) id", exact, ToLower(exact))))
            .at(0)[0];
    if (id.is_null()) return Fail("SCHEMA_NOT_FOUND", "The database has no schema {}.", Quote(schema));
    std::vector<std::string> names;
    for (const Row& row :
         TRY(Texts({"relname"}, Format("pg_catalog.pg_class WHERE relkind IN ('r', 'p') AND NOT relispartition AND "
                                       "relnamespace = {} ORDER BY 1",
                                       id.text()))))
      names.push_back(row[0].text());
    return names;
  }

  Result<RemoteTable> Describe(std::span<const std::string> name) override {
    const Row found = TRY(Texts({"id::oid", "id"}, PostgresqlTableNamed(name) + " id")).at(0);
    if (found[0].is_null()) return NoPostgresqlTable(name);
    RemoteTable table{found[1].text()};
    const std::string& id = found[0].text();
    for (const Row& row :
         TRY(Texts({"attname", "typcategory", "base", "spelled"}, Format(kColumns, Format(kAttributes, id)))))
      table.columns.push_back(ColumnOf(row[0].text(), row[1].text(), row[2].text(), row[3].text()));
    std::map<std::string, std::vector<std::string>> keys;
    for (const Row& row : TRY(Texts({"indexrelid", "attname"}, Format(kUniqueKeys, id))))
      keys[row[0].text()].push_back(row[1].text());
    for (auto& [index, key] : keys) table.unique_keys.push_back(std::move(key));
    return table;
  }

  Result<std::optional<RemoteValue>> Highest(const RemoteColumn& column, const std::string& rows) override {
    // Not all types that have an order have max(). With a NULL beside it, a domain gives way to the type below.
    const std::vector<Row> found =
        TRY(Texts({"m", "pg_typeof(coalesce(m, NULL))"},
                  Format("(SELECT m FROM (SELECT {} AS m FROM {}) r WHERE m IS NOT NULL ORDER BY m DESC LIMIT 1) h",
                         Quote(column.name), rows)));
    if (found.empty()) return std::nullopt;
    const Row& row = found[0];
    if (row[1].text() == "uuid" && !IsOrderedUuid(row[0].text())) {
      return Fail("INVALID_CURSOR_COLUMNS",
                  "{} holds UUIDs that do not rise with time, as those of version 7 do, so new rows would be missed. "
                  "Choose another cursor.",
                  Quote(column.name));
    }
    return RemoteValue{row[0].text(), column.type.IsNumeric() || row[1].text() == "numeric"};
  }

  // Other roles' transactions show only to a member of pg_read_all_stats. Our own write nothing.
  Result<std::optional<std::string>> SettledTime() override {
    return TRY(Texts({"least(now(), min(xact_start))"},
                     "pg_catalog.pg_stat_activity WHERE datname = current_database() AND backend_type = 'client "
                     "backend' AND application_name <> 'lakeload'"))
        .at(0)[0]
        .text();
  }

 private:
  PostgresqlSession& session_;
};

}  // namespace

std::string PostgresqlTableNamed(std::span<const std::string> name) {
  std::vector<std::string> parts;
  for (const std::string& part : name) parts.push_back(PostgresqlSession::Quote(part));
  const std::string exact = PostgresqlSession::Literal(Join(parts, "."));
  // As in the database's own SQL, `Orders` also finds `orders`.
  return Format("coalesce(to_regclass({}), to_regclass({}))", exact, ToLower(exact));
}

Failure NoPostgresqlTable(std::span<const std::string> name) {
  std::vector<std::string> parts;
  for (const std::string& part : name) parts.push_back(PostgresqlSession::Quote(part));
  return Fail("TABLE_OR_VIEW_NOT_FOUND", "The database has no table or view {}. Name its schema too.",
              Join(parts, "."));
}

Result<std::vector<RemoteColumn>> PostgresqlColumns(PostgresqlSession& session, const std::string& attributes) {
  std::vector<RemoteColumn> columns;
  for (const TextRow& row :
       TRY(session.Run("SELECT attname, typcategory, base, spelled FROM " + Format(kColumns, attributes))))
    columns.emplace_back(ColumnOf(row[0], row[1], row[2], row[3])).has_zone = row[2] == "timestamptz";
  return columns;
}

DriverSettings PostgresqlSettings(const Connection& connection) {
  // A server that is gone shows within about 5 seconds at the start, and 30 later on.
  std::map<std::string, std::string> options = {{"port", "5432"},          {"connect_timeout", "5"},
                                                {"keepalives_idle", "10"}, {"keepalives_interval", "5"},
                                                {"keepalives_count", "4"}, {"application_name", "lakeload"}};
  if (!connection.is_trusted)
    options.insert(
        {{"require_auth", "scram-sha-256,md5,password"}, {"sslcertmode", "disable"}, {"gssencmode", "disable"}});
  for (const auto& [key, value] : connection.options) options[key == "database" ? "dbname" : key] = value;
  std::string text;
  for (const auto& [key, value] : options)
    text += Format("{}='{}' ", key, ReplaceAll(ReplaceAll(value, "\\", "\\\\"), "'", "\\'"));
  return {.shown = "The connection " + QuoteName(connection.name), .database_options = {{"uri", text}}};
}

Result<std::shared_ptr<RemoteDatabase>> OpenPostgresql(const DriverSettings& settings, const TimeZone& zone,
                                                       const Monitor& monitor) {
  const std::shared_ptr<PostgresqlSession> session = TRY(PostgresqlSession::Open(settings, monitor));
  TRY(
      session->Execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL DateStyle = ISO; "
                       "SET LOCAL extra_float_digits = 3; SET LOCAL standard_conforming_strings = on"));
  return std::make_shared<Postgresql>(session, zone);
}

}  // namespace lakeload
