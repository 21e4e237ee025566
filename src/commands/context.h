#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/monitor.h"
#include "catalog/resolver.h"
#include "plan/binder.h"
#include "query/engine.h"
#include "sql/ast.h"
#include "storage/storage.h"
#include "types/time_zone.h"
#include "types/value.h"

namespace lakeload {

/// What SET has changed in a session, besides the time zone.
struct Settings {
  bool checks_retention = true;
  bool overwrites_dynamically = false;
  bool evolves_schemas = false;
  /// As they were given.
  std::map<std::string, std::string> texts;
};

/// What every command gets. The references outlive the statement.
struct CommandContext {
  Env env;
  /// Names and paths; also the way to the Catalog.
  Resolver& resolver;
  TimeZone& zone;
  Monitor& monitor;
  /// The running statement, for errors that point into it.
  const SqlSource& source;
  Engine& engine;
  /// For a Binder. Its time is the statement's start.
  const PlanContext& planning;
  Settings& settings;

  [[nodiscard]] Result<ResolvedTable> ResolveTable(const QualifiedName& name, Use use = Use::kRead) const {
    return source.At(name.span, resolver.ResolveTable(name, use));
  }

  [[nodiscard]] Result<ResolvedPath> ResolvePath(const StringLiteral& path, Use use = Use::kRead) const {
    return source.At(path.span, resolver.ResolvePath(path.text, use));
  }
};

/// A statement without a result, such as CREATE, has no columns.
struct CommandResult {
  Schema schema;
  std::vector<Row> rows;
  /// More rows, which are computed as they are read.
  StreamPtr stream;
  /// False if the statement only pretended to write.
  bool feeds_tables = true;
};

}  // namespace lakeload
