#include "sources/log/postgresql/publication.h"

#include "base/text.h"
#include "sources/log/postgresql/tables.h"

namespace lakeload {
namespace {

constexpr int kFirstWithGenerated = 180000;
constexpr std::string_view kNoPrivilege = "42501";

}  // namespace

// Through JSON, a column that older servers lack is NULL.
Result<bool> PgPublication::Look() {
  const std::vector<TextRow> found = TRY(
      session_.Run("SELECT oid, pubinsert AND pubupdate AND pubdelete AND pubtruncate, to_jsonb(p) ->> 'pubgencols' "
                   "FROM pg_publication p WHERE pubname = " +
                   PostgresqlSession::Literal(name_)));
  const std::string quoted = PostgresqlSession::Quote(name_);
  if (found.empty() && !is_own_)
    return Fail(kLogNotReady, "The database has no publication {}. Create it, or leave publication_name out.", quoted);
  if (!found.empty() && found[0][1] != "t") {
    return Fail(kLogNotReady,
                "The publication leaves changes out. Run ALTER PUBLICATION {} SET (publish = 'insert, update, delete, "
                "truncate').",
                quoted);
  }
  id_ = found.empty() ? "0" : found[0][0];
  has_generated_ = found.empty() ? session_.version() >= kFirstWithGenerated : found[0][2] == "s";
  return !found.empty();
}

Status PgPublication::Create() {
  TRY(Change(Format("CREATE PUBLICATION {} WITH (publish_via_partition_root = true{})", name_,
                    has_generated_ ? ", publish_generated_columns = stored" : "")));
  return Look().transform([](bool) {});
}

Status PgPublication::Drop() { return is_own_ ? Change("DROP PUBLICATION IF EXISTS " + name_) : Status(); }

Result<LogTable> PgPublication::Describe(std::span<const std::string> name, bool adds) {
  LogTable table = TRY(DescribePostgresqlTable(session_, name, has_generated_));
  std::string membership = TRY(MembershipOf(table));
  if (membership.empty() && !is_own_) {
    return Fail(kLogNotReady,
                "The publication {0} must have all rows and columns of the table. Run ALTER PUBLICATION {0} ADD TABLE "
                "{1} and, if that is partitioned, SET (publish_via_partition_root = true).",
                PostgresqlSession::Quote(name_), table.remote.name);
  }
  if (membership.empty() && adds) {
    TRY(Change(Format("ALTER PUBLICATION {} ADD TABLE {}", name_, table.remote.name)));
    membership = TRY(MembershipOf(table));
  }
  table.shape.id += " " + membership;
  return table;
}

Status PgPublication::KeepOnly(const std::set<uint32_t>& tables) {
  if (!is_own_) return {};
  for (const TextRow& row :
       TRY(session_.Run("SELECT prrelid, prrelid::regclass FROM pg_publication_rel WHERE prpubid = " + id_))) {
    if (!tables.contains(std::stoul(row[0])))
      TRY(Change(Format("ALTER PUBLICATION {} DROP TABLE ONLY {}", name_, row[1])));
  }
  return {};
}

Result<std::string> PgPublication::MembershipOf(const LogTable& table) {
  const std::vector<TextRow> listed =
      TRY(session_.Run(Format("SELECT oid, coalesce(to_jsonb(r) ->> 'prqual', to_jsonb(r) ->> 'prattrs') IS NULL FROM "
                              "pg_publication_rel r WHERE prpubid = {} AND prrelid = {}",
                              id_, OidOf(table))));
  if (!listed.empty() && listed[0][1] != "t") return "";
  if (is_own_) return listed.empty() ? "" : listed[0][0];
  // It may have whole schemas, and have a partitioned table's changes under the names of the partitions.
  const std::vector<TextRow> published = TRY(
      session_.Run(Format("SELECT 1 FROM pg_publication_tables WHERE (pubname, schemaname, tablename) = ({}, {}, {})",
                          PostgresqlSession::Literal(name_), PostgresqlSession::Literal(table.name[0]),
                          PostgresqlSession::Literal(table.name[1]))));
  if (published.empty()) return "";
  return listed.empty() ? id_ : listed[0][0];
}

Status PgPublication::Change(const std::string& sql) {
  const Result<std::vector<TextRow>> done = session_.Run(sql);
  if (done) return {};
  if (session_.error_code() != kNoPrivilege) return Failure(done.error());
  return Fail(kLogNotReady,
              "{}. To publish a table, the connection's user must own it and have CREATE on the database. Or have its "
              "owner run CREATE PUBLICATION, and give the name as publication_name.",
              done.error().message);
}

}  // namespace lakeload
