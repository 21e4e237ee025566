#pragma once

#include <set>

#include "sources/database/postgresql_session.h"
#include "sources/log/change_log.h"

namespace lakeload {

/// Says which tables' changes the server sends. Lakeload changes only one that is its own.
class PgPublication {
 public:
  /// The session outlives it.
  PgPublication(PostgresqlSession& session, std::string name, bool is_own)
      : session_(session), name_(std::move(name)), is_own_(is_own) {}

  [[nodiscard]] const std::string& name() const { return name_; }
  /// False if it is Lakeload's own, and does not exist. It must come before the other calls.
  Result<bool> Look();
  Status Create();
  Status Drop();

  /// With `adds`, the table joins the publication if it must. The shape's id tells each time that it has joined.
  Result<LogTable> Describe(std::span<const std::string> name, bool adds);
  /// Takes out the tables with other oids.
  Status KeepOnly(const std::set<uint32_t>& tables);

 private:
  /// Empty if the table is not in the publication.
  Result<std::string> MembershipOf(const LogTable& table);
  Status Change(const std::string& sql);

  PostgresqlSession& session_;
  std::string name_;
  bool is_own_;
  // Its oid.
  std::string id_ = "0";
  bool has_generated_ = false;
};

}  // namespace lakeload
