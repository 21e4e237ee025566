#pragma once

#include "catalog/authority.h"
#include "commands/context.h"
#include "lakeload/session.h"
#include "plan/session_objects.h"
#include "sources/files/executors/executor_pool.h"

namespace lakeload {

/// What a Session keeps between statements, and how it runs one.
struct SessionState {
  using Command = std::function<Result<CommandResult>(const CommandContext&)>;

  static Result<std::unique_ptr<SessionState>> Open(SessionOptions options);

  /// Each call of the public API runs in this. It turns an exception into an error, and uses up a cancellation.
  Status Guarded(const std::function<Status()>& body);
  /// Gives the command its context, and hands its rows to `on_result`, which may be empty.
  Status RunCommand(const SqlSource& source, const Command& command, const Session::ResultHandler& on_result);
  /// Runs what is no SQL and has no rows as if it were a statement.
  Status AsStatement(const std::function<Status(const CommandContext&)>& body);

  std::unique_ptr<CloudStorage> storage;
  std::unique_ptr<Catalog> catalog;
  std::string principal;
  std::shared_ptr<Executors> executors;
  ExecutorPool executor_pool{executors, *storage};
  Authority authority{*catalog, *storage, principal};
  Env env{authority.storage(), SystemClock()};
  Resolver resolver{*catalog, &authority};
  TimeZone zone;
  Settings settings;
  SessionObjects objects;
  Monitor monitor;
  Engine engine{catalog->warehouse(), monitor, executors ? &executor_pool : nullptr};
  /// Set while a pipeline is open: what names mean in a query that is only described.
  std::function<Resolver(const CommandContext&)> pipeline_names;
  /// How many calls are under way. It is above 1 while a stream's foreachBatch runs statements.
  int depth = 0;
};

}  // namespace lakeload
