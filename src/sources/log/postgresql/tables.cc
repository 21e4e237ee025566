#include "sources/log/postgresql/tables.h"

#include <algorithm>

#include "base/text.h"
#include "sources/database/postgresql.h"

namespace lakeload {
namespace {

constexpr std::string_view kTable = R"(SELECT c.oid, nspname, relname, relkind, relpersistence, relreplident,
  relispartition, relfilenode, has_any_column_privilege(c.oid, 'SELECT'),
  (SELECT sum(a.xmin::text::bigint) FROM pg_attribute a WHERE attrelid = c.oid AND attnum > 0),
  (SELECT count(*) FROM pg_attribute WHERE attrelid = c.oid AND attisdropped)
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = {})";

constexpr std::string_view kAttributes = "FROM pg_attribute WHERE attrelid = {} AND attnum > 0 AND NOT attisdropped";

// Of the indexes that tell rows apart at every moment, the replica identity's, or else the primary key's.
constexpr std::string_view kKey = R"(SELECT attname, indisreplident, indisprimary FROM (
  SELECT * FROM pg_index WHERE indrelid = {} AND indisunique AND indisvalid AND indimmediate AND indpred IS NULL
    AND indexprs IS NULL AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = indrelid AND NOT attnotnull
                                         AND attnum = ANY ((indkey::int2[])[0:indnkeyatts - 1]))
  ORDER BY indisreplident DESC, indisprimary DESC, indexrelid LIMIT 1) i
CROSS JOIN unnest(indkey::int2[]) WITH ORDINALITY k (number, place)
JOIN pg_attribute ON attrelid = indrelid AND attnum = number WHERE place <= indnkeyatts ORDER BY place)";

// The table itself or, if it is partitioned, the partitions that hold its rows.
constexpr std::string_view kLeaves = R"((WITH RECURSIVE tree (id) AS (SELECT {}::oid UNION ALL
  SELECT inhrelid FROM tree JOIN pg_inherits ON inhparent = id JOIN pg_class ON oid = inhrelid WHERE relispartition)
SELECT *, pg_relation_size(oid) / current_setting('block_size')::int AS pages
FROM tree JOIN pg_class ON oid = id WHERE relkind <> 'p') leaves)";

// Through domains and arrays.
constexpr std::string_view kLabels = R"(WITH RECURSIVE types (id) AS (SELECT atttypid {} UNION
  SELECT greatest(typbasetype, typelem) FROM types JOIN pg_type ON oid = id)
SELECT oid, enumlabel FROM types JOIN pg_enum ON enumtypid = id)";

class Describer {
 public:
  Describer(PostgresqlSession& session, bool logs_generated) : session_(session), logs_generated_(logs_generated) {}

  Result<LogTable> Run(std::span<const std::string> name) {
    const std::vector<TextRow> found = TRY(session_.Run(Format(kTable, PostgresqlTableNamed(name))));
    if (found.empty()) return NoPostgresqlTable(name);
    const TextRow& row = found[0];
    table_.name = {row[1], row[2]};
    table_.shape = {.id = row[0], .drops = row[10], .files = row[7], .definitions = row[9]};
    spelled_ = PostgresqlSession::Quote(row[1]) + "." + PostgresqlSession::Quote(row[2]);
    const bool is_partitioned = row[3] == "p";
    if ((row[3] != "r" && !is_partitioned) || row[4] != "p")
      return NotReady(
          "is a view, or a foreign or unlogged table, so the log has none of its changes. Read it by "
          "queries, with cursor_column");
    if (row[6] == "t") return NotReady("is a partition. Name its parent, perhaps with a row_filter");
    if (row[8] != "t")
      return NotReady(Format("cannot be read. Run GRANT SELECT ON {} TO the connection's user", spelled_));
    // The tables that inherit from it have changes of their own.
    table_.remote.name = (is_partitioned ? "" : "ONLY ") + spelled_;
    TRY(ReadColumns());
    TRY(ReadIdentity(row[5], is_partitioned));
    if (is_partitioned) TRY(ReadPartitions());
    for (const TextRow& label : TRY(session_.Run(Format(kLabels, Format(kAttributes, table_.shape.id)))))
      table_.shape.labels[label[0]] = label[1];
    return table_;
  }

 private:
  [[nodiscard]] Failure NotReady(std::string_view why) const { return Fail(kLogNotReady, "{} {}.", spelled_, why); }

  Status ReadColumns() {
    const std::string all = Format(kAttributes, table_.shape.id);
    const std::string is_logged = logs_generated_ ? "attgenerated <> 'v'" : "attgenerated = ''";
    table_.remote.columns = TRY(
        PostgresqlColumns(session_, Format("SELECT attnum, attname, atttypid, atttypmod {} AND {}", all, is_logged)));
    for (const TextRow& row : TRY(session_.Run("SELECT attname, attnum, atthasmissing, attgenerated " + all))) {
      has_virtual_column_ |= row[3] == "v";
      const auto column = std::ranges::find(table_.remote.columns, row[0], &RemoteColumn::name);
      if (column == table_.remote.columns.end()) {
        table_.missing_columns.push_back(row[0]);
        continue;
      }
      table_.shape.columns[row[0]] = Format("{} {}{}", row[1], column->type.ToSql(), column->has_zone ? " zoned" : "");
      if (row[2] == "t") table_.filled_columns.push_back(row[0]);
    }
    return {};
  }

  // Once a table without a usable replica identity is published, the server refuses its updates and deletes.
  Status ReadIdentity(const std::string& identity, bool is_partitioned) {
    const std::vector<TextRow> key = TRY(session_.Run(Format(kKey, table_.shape.id)));
    const bool has_primary_key = !key.empty() && key[0][2] == "t";
    // A new partition starts with the default identity, whatever its parent has.
    if (is_partitioned && !has_primary_key)
      return NotReady("is partitioned and has no primary key. Add one, or read it by queries, with cursor_column");
    const bool is_full = identity == "f";
    if (!is_full && !(identity == "d" && has_primary_key) && !(identity == "i" && !key.empty() && key[0][1] == "t"))
      return NotReady(
          Format("has no replica identity, so to publish it would make its own updates and deletes fail. "
                 "Add a primary key, or run ALTER TABLE {} REPLICA IDENTITY FULL",
                 spelled_));
    if (is_full && has_virtual_column_) return VirtualColumnFailure();
    for (const TextRow& part : key) table_.keys.push_back(part[0]);
    if (!std::ranges::all_of(table_.keys, [&](const std::string& name) { return table_.shape.columns.contains(name); }))
      table_.keys.clear();
    table_.logged_columns = is_full ? FieldNames(table_.remote.ToSchema()) : table_.keys;
    return {};
  }

  [[nodiscard]] Failure VirtualColumnFailure() const {
    return NotReady(
        "has REPLICA IDENTITY FULL and a virtual column, so to publish it would make its own updates "
        "fail. Give it a primary key and REPLICA IDENTITY DEFAULT");
  }

  Status ReadPartitions() {
    for (const TextRow& row :
         TRY(session_.Run("SELECT oid, relfilenode, pages, relreplident, relkind = 'r' AND relpersistence = 'p', "
                          "oid::regclass FROM " +
                          Format(kLeaves, table_.shape.id)))) {
      if (row[4] != "t" || (row[3] != "d" && row[3] != "f"))
        return NotReady(Format("has the partition {}, which must be logged and have REPLICA IDENTITY DEFAULT", row[5]));
      if (row[3] == "f" && has_virtual_column_) return VirtualColumnFailure();
      if (row[3] != "f") table_.logged_columns = table_.keys;
      table_.shape.partitions[row[0]] = row[1];
      if (row[2] == "0") table_.empty_partitions.push_back(row[0]);
    }
    return {};
  }

  PostgresqlSession& session_;
  bool logs_generated_;
  LogTable table_;
  std::string spelled_;
  bool has_virtual_column_ = false;
};

}  // namespace

Result<LogTable> DescribePostgresqlTable(PostgresqlSession& session, std::span<const std::string> name,
                                         bool logs_generated) {
  TRY(session.Run("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"));
  Result<LogTable> table = Describer(session, logs_generated).Run(name);
  TRY(session.Run("ROLLBACK"));
  return table;
}

uint32_t OidOf(const LogTable& table) { return std::stoul(table.shape.id); }

Result<PgTableSize> SizeOf(PostgresqlSession& session, const LogTable& table) {
  // A table that was never analyzed is taken to have 80 rows in a page.
  const TextRow row =
      TRY(session.Run("SELECT coalesce(sum(pages * CASE WHEN relpages > 0 AND reltuples > 0 THEN reltuples / relpages "
                      "ELSE 80 END), 0)::bigint, coalesce(sum(pages), 0) FROM " +
                      Format(kLeaves, OidOf(table))))
          .at(0);
  return PgTableSize{std::stoll(row[0]), std::stoll(row[1])};
}

}  // namespace lakeload
