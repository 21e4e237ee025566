#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "flow/flow.h"
#include "plan/binder.h"
#include "plan/inputs.h"
#include "sources/database/remote_database.h"

namespace lakeload {

struct ReadDatabaseCall {
  Connection connection;
  std::vector<std::string> table;
  /// In place of a table.
  std::string query;
  /// The rest is for streams.
  std::string cursor;
  std::vector<std::string> keys;
  std::optional<std::string> look_back;
};

/// Of the option `table`.
std::vector<std::string> ParseRemoteName(const std::string& text);

Result<ReadDatabaseCall> BindReadDatabaseCall(const PlanContext& context, const SqlSource& source, const Expr& call);

/// A table as one session with its database sees it.
struct OpenRemoteTable {
  std::shared_ptr<RemoteDatabase> database;
  RemoteTable table;

  static Result<OpenRemoteTable> Open(const PlanContext& context, const ReadDatabaseCall& call);
};

struct RemoteRows {
  /// What follows FROM in the database's SQL. Nothing for none of its rows.
  std::optional<std::string> from;
  /// More rows, which have been read already.
  std::vector<BatchPtr> held;
  std::shared_ptr<std::atomic<int64_t>> count = std::make_shared<std::atomic<int64_t>>();
};

/// The first read takes over the session. Any other opens its own.
std::shared_ptr<RowSource> DatabaseSource(const PlanContext& context, const ReadDatabaseCall& call,
                                          OpenRemoteTable opened, const RemoteRows& rows);

/// All of the table's rows.
Result<BoundQuery> ScanDatabase(const PlanContext& context, const SqlSource& source, const Relation& relation);

/// For `STREAM read_database(...)`.
Result<std::unique_ptr<FlowSource>> OpenDatabaseStream(const FlowContext& context, const Input& input);

}  // namespace lakeload
