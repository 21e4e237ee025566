#include "sources/database/mysql.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "types/text/quantity_text.h"

namespace lakeload {
namespace {

// By information_schema's names. Any other type holds text if it has a character set, or else bytes.
constexpr auto kTypes = std::to_array<std::pair<std::string_view, MysqlType>>({
    {"tinyint", MysqlType::kTiny},
    {"smallint", MysqlType::kShort},
    {"mediumint", MysqlType::kMedium},
    {"int", MysqlType::kInt},
    {"bigint", MysqlType::kBig},
    {"float", MysqlType::kFloat},
    {"double", MysqlType::kDouble},
    {"decimal", MysqlType::kDecimal},
    {"bit", MysqlType::kBit},
    {"year", MysqlType::kYear},
    {"date", MysqlType::kDate},
    {"time", MysqlType::kTime},
    {"datetime", MysqlType::kDatetime},
    {"timestamp", MysqlType::kTimestamp},
    {"json", MysqlType::kJson},
});

// Gives a value as the binary log has it.
std::string ExpressionOf(const MysqlColumn& column) {
  using enum MysqlType;
  std::string quoted = MysqlSession::Quote(column.name);
  const auto unless_zero = [&](std::string_view value) {
    return Format("IF(MONTH({0}) > 0 AND DAY({0}) > 0, {1}, NULL)", quoted, value);
  };
  switch (column.type) {
    // Without the zeros of ZEROFILL.
    case kTiny:
    case kShort:
    case kMedium:
    case kInt:
    case kBig:
    case kYear:
    case kDecimal: return quoted + " + 0";
    // With all digits.
    case kFloat:
    case kDouble: return quoted + " * 1e0";
    // By itself it comes as bytes or as digits, depending on the query's plan.
    case kBit:
      if (column.length == 1) return quoted + " + 0";
      return Format("UNHEX(LPAD(HEX({} + 0), {}, '0'))", quoted, (column.length + 7) / 8 * 2);
    case kDate:
    case kDatetime: return unless_zero(quoted);
    case kTimestamp: return unless_zero(Format("CONCAT({}, 'Z')", quoted));
    default: return quoted;
  }
}

RemoteColumn ToRemote(const MysqlColumn& column) { return {column.name, column.ToDataType(), ExpressionOf(column)}; }

class Mysql final : public RemoteDatabase {
 public:
  Mysql(const std::shared_ptr<MysqlSession>& session, TimeZone zone)
      : RemoteDatabase(session, std::move(zone), '`'), session_(*session) {}

  Result<RemoteTable> Describe(std::span<const std::string> name) override {
    return DescribeMysqlTable(session_, TRY(FindMysqlTable(session_, name)));
  }

  // The server first takes the query by itself, so that it cannot reach out of the parentheses.
  Result<RemoteTable> DescribeQuery(const std::string& query) override {
    TRY(session_.DescribeQuery(query));
    RemoteTable table{AsRelation(query)};
    for (const MysqlColumn& column : TRY(session_.DescribeQuery("SELECT * FROM " + table.name)))
      table.columns.push_back(ToRemote(column));
    return table;
  }

  Result<std::vector<std::string>> ListTables(const std::string& schema) override {
    const std::string found =
        TRY(session_.Value(Format("schema_name FROM information_schema.schemata WHERE LOWER(schema_name) = LOWER({0}) "
                                  "ORDER BY schema_name <> {0}",
                                  MysqlSession::Literal(schema))));
    if (found.empty()) return Fail("SCHEMA_NOT_FOUND", "The server shows this user no database {}.", QuoteName(schema));
    return RemoteDatabase::ListTables(found);
  }

  // A zero date may be found both by IS NULL and by IS NOT NULL.
  [[nodiscard]] std::string HasValue(const RemoteColumn& column) const override {
    return column.type.IsDatetime() ? Quote(column.name) + " >= '0001-01-01'" : RemoteDatabase::HasValue(column);
  }

  Result<std::optional<RemoteValue>> Highest(const RemoteColumn& column, const std::string& rows) override {
    const TextRow row =
        TRY(session_.Run(Format("SELECT max({0}), max({0}) IS NULL FROM {1}", Quote(column.name), rows))).at(0);
    if (row[1] == "1") return std::nullopt;
    return RemoteValue{row[0], column.type.IsNumeric()};
  }

 private:
  MysqlSession& session_;
};

}  // namespace

Result<std::vector<std::string>> FindMysqlTable(MysqlSession& session, std::span<const std::string> name) {
  const std::string database = name.size() > 1 ? MysqlSession::Literal(name[name.size() - 2]) : "DATABASE()";
  const std::string table = MysqlSession::Literal(name.back());
  // As on a server that ignores case, `Orders` also finds `orders`.
  for (const std::string& condition :
       {Format("table_schema = {} AND table_name = {}", database, table),
        Format("LOWER(table_schema) = LOWER({}) AND LOWER(table_name) = LOWER({})", database, table)}) {
    const std::vector<TextRow> found =
        TRY(session.Run("SELECT table_schema, table_name FROM information_schema.tables WHERE " + condition));
    if (found.size() == 1 && name.size() <= 2) return found[0];
  }
  return Fail(kTableNotFound, "The server shows this user no table or view {}. Name it as database.table.",
              Join(name, "."));
}

std::string IsMysqlTable(std::span<const std::string> name) {
  return Format("table_schema = {} AND table_name = {}", MysqlSession::Literal(name[0]),
                MysqlSession::Literal(name[1]));
}

Result<RemoteTable> DescribeMysqlTable(MysqlSession& session, std::span<const std::string> name,
                                       std::map<std::string, std::string>* declared) {
  RemoteTable table{MysqlSession::Quote(name[0]) + "." + MysqlSession::Quote(name[1])};
  const std::string is_this = IsMysqlTable(name);
  for (const TextRow& row : TRY(session.Run(
           Format("SELECT column_name, data_type, column_type, numeric_precision, numeric_scale, character_set_name "
                  "FROM information_schema.columns WHERE {} ORDER BY ordinal_position",
                  is_this)))) {
    const auto* known = std::ranges::find(kTypes, row[1], [](const auto& type) { return type.first; });
    const bool is_string = known == kTypes.end();
    table.columns.push_back(
        ToRemote({row[0], is_string ? MysqlType::kBlob : known->second,
                  static_cast<int>(ParseCount(row[3]).value_or(0)), static_cast<int>(ParseCount(row[4]).value_or(0)),
                  row[2].contains(" unsigned"), is_string && (row[5].empty() || row[5] == "binary")}));
    if (declared != nullptr) (*declared)[row[0]] = row[2];
  }
  if (table.columns.empty()) return Fail(kTableNotFound, "The server shows this user no column of {}.", table.name);
  std::string index;
  for (const TextRow& row : TRY(session.Run(Format(
           "SELECT index_name, column_name FROM information_schema.statistics WHERE {0} AND NOT non_unique AND "
           "index_name NOT IN (SELECT index_name FROM information_schema.statistics WHERE {0} AND "
           "(nullable = 'YES' OR column_name IS NULL)) ORDER BY index_name <> 'PRIMARY', index_name, seq_in_index",
           is_this)))) {
    if (std::exchange(index, row[0]) != row[0]) table.unique_keys.emplace_back();
    table.unique_keys.back().push_back(row[1]);
  }
  return table;
}

Result<std::shared_ptr<RemoteDatabase>> OpenMysql(const std::shared_ptr<MysqlSession>& session, const TimeZone& zone) {
  TRY(session->Execute("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"));
  TRY(session->Execute("START TRANSACTION WITH CONSISTENT SNAPSHOT"));
  return std::make_shared<Mysql>(session, zone);
}

}  // namespace lakeload
