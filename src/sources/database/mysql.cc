#include "sources/database/mysql.h"

#include <mariadb/mysql.h>

#include "base/text.h"

namespace lakeload {
namespace {

using enum TypeKind;

// An unsigned number takes the next wider type.
RemoteColumn ColumnOf(const MysqlSession::Column& column) {
  const std::string& name = column.name;
  const std::string quoted = MysqlSession::Quote(name);
  // The sum drops the zeros of ZEROFILL, and gives a floating number all of its digits.
  const auto whole = [&](const DataType& of_signed, const DataType& of_unsigned) {
    return RemoteColumn{name, column.is_unsigned ? of_unsigned : of_signed, quoted + " + 0"};
  };
  const auto dated = [&](TypeKind kind, std::string_view value) {
    return RemoteColumn{name, kind, Format("IF(MONTH({0}) > 0 AND DAY({0}) > 0, {1}, NULL)", quoted, value)};
  };
  switch (column.type) {
    case MYSQL_TYPE_TINY: return whole(kByte, kShort);
    case MYSQL_TYPE_SHORT: return whole(kShort, kInt);
    case MYSQL_TYPE_YEAR: return whole(kShort, kShort);
    case MYSQL_TYPE_INT24: return whole(kInt, kInt);
    case MYSQL_TYPE_LONG: return whole(kInt, kLong);
    case MYSQL_TYPE_LONGLONG: return whole(kLong, DataType::Decimal(20, 0));
    case MYSQL_TYPE_FLOAT: return {name, kFloat, quoted + " + 0e0"};
    case MYSQL_TYPE_DOUBLE: return {name, kDouble, quoted + " + 0e0"};
    case MYSQL_TYPE_NEWDECIMAL: {
      const int digits = column.length - (column.scale > 0 ? 1 : 0) - (column.is_unsigned ? 0 : 1);
      return {name, digits > kMaxDecimalPrecision ? kString : DataType::Decimal(digits, column.scale), quoted + " + 0"};
    }
    case MYSQL_TYPE_BIT: return column.length == 1 ? whole(kBoolean, kBoolean) : RemoteColumn{name, kBinary, quoted};
    case MYSQL_TYPE_DATE: return dated(kDate, quoted);
    case MYSQL_TYPE_DATETIME: return dated(kTimestamp, quoted);
    case MYSQL_TYPE_TIMESTAMP: return dated(kTimestamp, Format("CONCAT({}, 'Z')", quoted));
    default: return {name, column.is_binary ? kBinary : kString, quoted};
  }
}

Result<std::vector<RemoteColumn>> ColumnsOf(MysqlSession& session, const std::string& query) {
  std::vector<RemoteColumn> columns;
  for (const MysqlSession::Column& column : TRY(session.DescribeQuery(query))) columns.push_back(ColumnOf(column));
  return columns;
}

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
    const std::string rows = AsRelation(query);
    return RemoteTable{rows, TRY(ColumnsOf(session_, "SELECT * FROM " + rows))};
  }

  Result<std::optional<RemoteValue>> Highest(const RemoteColumn& column, const std::string& rows) override {
    const TextRow row = TRY(session_.Run(Format("SELECT max({0}), max({0}) IS NULL FROM {1}", Quote(column.name), rows))).at(0);
    if (row[1] == "1") return std::nullopt;
    return RemoteValue{row[0], column.type.IsNumeric()};
  }

 private:
  MysqlSession& session_;
};

}  // namespace

Result<std::vector<std::string>> FindMysqlTable(MysqlSession& session, std::span<const std::string> name) {
  // As on a server that ignores case, `Orders` also finds `orders`.
  const std::string database = name.size() > 1 ? MysqlSession::Literal(name[name.size() - 2]) : "DATABASE()";
  const std::string table = MysqlSession::Literal(name.back());
  for (const std::string_view compared : {"table_name = {}", "LOWER(table_name) = LOWER({})"}) {
    const std::vector<TextRow> found = TRY(
        session.Run(Format("SELECT table_schema, table_name FROM information_schema.tables WHERE table_schema = {} AND {}",
                           database, ReplaceAll(compared, "{}", table))));
    if (!found.empty()) return found[0];
  }
  return Fail("TABLE_OR_VIEW_NOT_FOUND", "The server shows this user no table or view {}. Name its database too.",
              Join(name, "."));
}

Result<RemoteTable> DescribeMysqlTable(MysqlSession& session, std::span<const std::string> name) {
  RemoteTable table{MysqlSession::Quote(name[0]) + "." + MysqlSession::Quote(name[1])};
  const std::string is_this =
      Format("table_schema = {} AND table_name = {}", MysqlSession::Literal(name[0]), MysqlSession::Literal(name[1]));
  // A star would leave out the invisible columns.
  std::vector<std::string> names;
  for (const TextRow& row : TRY(session.Run(
           Format("SELECT column_name FROM information_schema.columns WHERE {} ORDER BY ordinal_position", is_this))))
    names.push_back(MysqlSession::Quote(row[0]));
  table.columns = TRY(ColumnsOf(session, Format("SELECT {} FROM {}", names.empty() ? "*" : Join(names, ", "), table.name)));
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

Result<std::shared_ptr<RemoteDatabase>> OpenMysql(std::shared_ptr<MysqlSession> session, const TimeZone& zone) {
  TRY(session->Execute("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"));
  TRY(session->Execute("START TRANSACTION WITH CONSISTENT SNAPSHOT"));
  return std::make_shared<Mysql>(std::move(session), zone);
}

}  // namespace lakeload
