#include "sources/log/mysql/cascades.h"

#include <algorithm>

#include "base/text.h"
#include "sources/log/change_log.h"

namespace lakeload::binlog {
namespace {

// One column of a foreign key.
struct Reference {
  std::string column;
  Cascade parent;
  std::string on_delete;
  std::string on_update;
};

// The server hides the foreign keys of a table that the user may not read.
Status CheckVisible(MysqlSession& session, const TableName& table) {
  const std::string name = MysqlSession::Quote(table.database) + "." + MysqlSession::Quote(table.table);
  const auto columns = session.Run(Format("SHOW COLUMNS FROM {}", name));
  if (columns || !session.was_denied()) return {};
  return Fail(kLogNotReady,
              "Changes of {0} cascade into a table that is followed, and this server does not log that. So its foreign "
              "keys must be known: GRANT SELECT ON {0}.",
              name);
}

Result<std::vector<Reference>> ReferencesOf(MysqlSession& session, const TableName& table) {
  TRY(CheckVisible(session, table));
  std::vector<Reference> references;
  for (const TextRow& row : TRY(session.Run(Format(
           "SELECT column_name, referenced_table_schema, k.referenced_table_name, referenced_column_name, delete_rule, "
           "update_rule FROM information_schema.key_column_usage k JOIN information_schema.referential_constraints r "
           "USING (constraint_name) WHERE k.table_schema = {0} AND k.table_name = {1} AND r.constraint_schema = {0} "
           "AND r.table_name = {1} AND referenced_column_name IS NOT NULL",
           MysqlSession::Literal(table.database), MysqlSession::Literal(table.table)))))
    references.push_back({row[0], {{row[1], row[2]}, row[3]}, row[4], row[5]});
  return references;
}

// Adds what leads to a deletion in the reference's own table, or to an update of its column, or to both.
void AddCauses(const Reference& reference, bool of_deletion, bool of_update, std::vector<Cascade>& causes) {
  if (reference.on_delete == "CASCADE" ? of_deletion : of_update && reference.on_delete.starts_with("SET"))
    causes.push_back({reference.parent.table, ""});
  if (of_update && (reference.on_update == "CASCADE" || reference.on_update.starts_with("SET")))
    causes.push_back(reference.parent);
}

}  // namespace

Result<std::set<Cascade>> CascadesInto(MysqlSession& session, const TableName& table) {
  std::vector<Cascade> open;
  for (const Reference& reference : TRY(ReferencesOf(session, table))) AddCauses(reference, true, true, open);
  std::set<Cascade> found;
  while (!open.empty()) {
    const Cascade next = std::move(open.back());
    open.pop_back();
    if (!found.insert(next).second) continue;
    for (const Reference& reference : TRY(ReferencesOf(session, next.table)))
      AddCauses(reference, next.column.empty(), EqualsIgnoreCase(next.column, reference.column), open);
  }
  return found;
}

}  // namespace lakeload::binlog
