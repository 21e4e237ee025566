#include <algorithm>

#include "base/text.h"
#include "sources/database/remote_database.h"
#include "sql/parser.h"

namespace lakeload {
namespace {

// In the order of SQLite's rules for a column's affinity. It keeps a NUMERIC as a double, and a date in any form.
DataType TypeOf(const std::string& declared) {
  const std::string upper = ToUpper(declared);
  const auto mentions = [&](std::initializer_list<std::string_view> words) {
    return std::ranges::any_of(words, [&](std::string_view word) { return upper.contains(word); });
  };
  if (mentions({"INTERVAL", "POINT"})) return TypeKind::kString;
  if (mentions({"INT"})) return TypeKind::kLong;
  if (mentions({"CHAR", "CLOB", "TEXT"})) return TypeKind::kString;
  if (mentions({"BLOB"})) return TypeKind::kBinary;
  if (mentions({"BOOL"})) return TypeKind::kBoolean;
  if (!mentions({"REAL", "FLOA", "DOUB", "NUMERIC", "DECIMAL"})) return TypeKind::kString;
  constexpr int kDigitsOfDouble = 15;
  const DataType stated = ParseDataType(upper).value_or(DataType());
  return stated.precision() > kDigitsOfDouble ? stated : TypeKind::kDouble;
}

// The driver guesses each column's type from its first rows, and changes later values to fit. So every value comes
// as text or bytes, after a row that shows this.
class Sqlite final : public RemoteDatabase {
 public:
  using RemoteDatabase::RemoteDatabase;

  Result<RemoteTable> Describe(std::span<const std::string> name) override {
    const std::string literal = StandardString(name.back());
    RemoteTable table{Quote(name.back())};
    std::vector<std::string> key;
    bool is_key_unique = true;
    for (const Row& row : TRY(Texts({"name", "type", "pk > 0", "\"notnull\""},
                                    Format("pragma_table_xinfo({}) WHERE hidden <> 1", literal)))) {
      const std::string quoted = Quote(row[0].text());
      const DataType type = TypeOf(row[1].text());
      // A cast would round a real.
      table.columns.push_back({row[0].text(), type,
                               type.Is(TypeKind::kBinary)
                                   ? Format("CAST({} AS BLOB)", quoted)
                                   : Format("iif(typeof({0}) = 'real', quote({0}), CAST({0} AS TEXT))", quoted)});
      if (row[2].text() != "1") continue;
      key.push_back(row[0].text());
      is_key_unique &= row[3].text() == "1" || (key.size() == 1 && EqualsIgnoreCase(row[1].text(), "INTEGER"));
    }
    if (table.columns.empty() || (name.size() > 1 && !EqualsIgnoreCase(name[0], "main")))
      return Fail("TABLE_OR_VIEW_NOT_FOUND", "The database has no table or view {}.",
                  SpellName({name.begin(), name.end()}));
    if (!key.empty() && is_key_unique) table.unique_keys.push_back(std::move(key));
    return table;
  }

  // Only a view shows the declared types.
  Result<RemoteTable> DescribeQuery(const std::string& query) override {
    if (query.contains(';')) return Fail("INVALID_OPTIONS", "The query is one statement. In a text, write char(59).");
    TRY(Execute("CREATE TEMP VIEW lakeload_query AS " + query));
    RemoteTable table = TRY(Describe(std::vector<std::string>{"lakeload_query"}));
    table.name = AsRelation(query);
    return table;
  }

  Result<std::vector<std::string>> ListTables(const std::string& schema) override {
    std::vector<std::string> names;
    for (const Row& row : TRY(Texts(
             {"name"}, Format("{}.sqlite_master WHERE type = 'table' AND substr(name, 1, 7) <> 'sqlite_' ORDER BY 1",
                              Quote(schema)))))
      names.push_back(row[0].text());
    return names;
  }

  Result<StreamPtr> Read(const std::vector<RemoteColumn>& columns, const std::string& rows) override {
    std::vector<RemoteColumn> samples = columns;
    for (RemoteColumn& sample : samples) sample.expression = sample.type.Is(TypeKind::kBinary) ? "x'00'" : "''";
    return Typed(Format("SELECT {} UNION ALL SELECT {} FROM {}", SelectList(samples), SelectList(columns), rows),
                 columns, 1);
  }

  Result<std::optional<RemoteValue>> Highest(const RemoteColumn& column, const std::string& rows) override {
    const Row row = TRY(Texts({"iif(typeof(m) = 'text', m, quote(m))", "typeof(m)"},
                              Format("(SELECT max({}) AS m FROM {})", Quote(column.name), rows)))
                        .at(0);
    if (row[1].text() == "null") return std::nullopt;
    return RemoteValue{row[0].text(), row[1].text() != "text"};
  }
};

}  // namespace

Result<std::shared_ptr<RemoteDatabase>> OpenSqlite(DriverSettings settings, const TimeZone& zone,
                                                   const Monitor& monitor) {
  std::shared_ptr<DatabaseClient> client = TRY(ConnectByAdbc(std::move(settings), monitor));
  for (const char* step : {"PRAGMA busy_timeout = 10000", "PRAGMA trusted_schema = OFF", "BEGIN"})
    TRY(client->Execute(step));
  return std::make_shared<Sqlite>(std::move(client), zone);
}

}  // namespace lakeload
