#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "catalog/resolver.h"
#include "sources/database/client.h"
#include "types/time_zone.h"

namespace lakeload {

struct RemoteColumn {
  std::string name;
  DataType type;
  /// In the database's SQL. It gives values that the driver brings over unchanged.
  std::string expression;
  /// If not empty, what release 0.1 read in its place.
  std::string former_expression;
  /// Of PostgreSQL's times: they are instants, whatever the session's zone.
  bool has_zone = false;
};

struct RemoteTable {
  /// In the database's SQL.
  std::string name;
  std::vector<RemoteColumn> columns;
  /// Sets of columns in which, as the database vouches, no two rows are alike.
  std::vector<std::vector<std::string>> unique_keys;

  [[nodiscard]] Schema ToSchema() const;
};

/// A column's value as the database spells it, so that it can be named again exactly.
struct RemoteValue {
  std::string text;
  bool is_number = false;
};

/// A session with a database, which sees one state of it. By itself it speaks standard SQL and takes the driver's
/// types.
class RemoteDatabase {
 public:
  /// The monitor outlives the session and its streams. Times without a zone are taken to be in `zone`.
  static Result<std::shared_ptr<RemoteDatabase>> Open(const Connection& connection, const TimeZone& zone,
                                                      const Monitor& monitor);
  RemoteDatabase(std::shared_ptr<DatabaseClient> client, TimeZone zone, char quote = '"')
      : client_(std::move(client)), zone_(std::move(zone)), quote_(quote) {}
  virtual ~RemoteDatabase() = default;

  virtual Result<RemoteTable> Describe(std::span<const std::string> name);
  /// Of a query in the database's SQL, which then serves as a table.
  virtual Result<RemoteTable> DescribeQuery(const std::string& query);
  /// The names of a schema's tables, without its views.
  virtual Result<std::vector<std::string>> ListTables(const std::string& schema);
  Status Execute(const std::string& sql) { return client_->Execute(sql); }
  /// `rows` is what follows FROM. The stream must end before the next call.
  virtual Result<StreamPtr> Read(const std::vector<RemoteColumn>& columns, const std::string& rows);
  /// Nothing if there is no value but NULL.
  virtual Result<std::optional<RemoteValue>> Highest(const RemoteColumn& column, const std::string& rows);
  /// A time that no open or later transaction is known to precede, if the database can tell.
  virtual Result<std::optional<std::string>> SettledTime() { return std::nullopt; }
  /// The condition for the rows that IS NULL does not find.
  [[nodiscard]] virtual std::string HasValue(const RemoteColumn& column) const {
    return Quote(column.name) + " IS NOT NULL";
  }
  Result<int64_t> Count(const std::string& rows);

  [[nodiscard]] std::string Quote(std::string_view name) const;
  [[nodiscard]] static Result<std::string> Literal(const RemoteValue& value);

 protected:
  static std::string AsRelation(const std::string& query);
  static std::string SelectList(std::span<const RemoteColumn> columns);
  static std::string StandardString(std::string_view text);
  /// The answer to a query that gives these columns, in their types, without its first `skipped` rows.
  Result<StreamPtr> Typed(const std::string& sql, const std::vector<RemoteColumn>& columns, int64_t skipped = 0);
  /// For a short answer.
  Result<std::vector<Row>> Texts(const std::vector<std::string>& expressions, const std::string& rows);

 private:
  /// With the driver's types. `rows` is what follows FROM.
  Result<RemoteTable> DescribeRows(std::string rows);

  std::shared_ptr<DatabaseClient> client_;
  TimeZone zone_;
  char quote_;
};

Result<std::shared_ptr<RemoteDatabase>> OpenSqlite(DriverSettings settings, const TimeZone& zone,
                                                   const Monitor& monitor);

}  // namespace lakeload
