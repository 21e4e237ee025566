#include <algorithm>

#include "commands/commands.h"
#include "commands/flows/definition.h"
#include "lakeload/session.h"
#include "plan/inputs.h"
#include "sources/files/stream/stream_options.h"
#include "sources/registry.h"
#include "sql/parser.h"
#include "sql/schedule.h"

namespace lakeload {
namespace {

Result<std::vector<CatalogObject>> AllTables(Catalog& catalog) {
  std::vector<CatalogObject> level = {{}};
  for (const ObjectKind kind : {ObjectKind::kCatalog, ObjectKind::kSchema, ObjectKind::kTable}) {
    std::vector<CatalogObject> children;
    for (const CatalogObject& parent : level)
      std::ranges::move(TRY(catalog.List(kind, parent.name)), std::back_inserter(children));
    level = std::move(children);
  }
  return level;
}

Result<std::optional<DueRefresh>> RefreshIfDue(const CommandContext& context, const CatalogObject& object,
                                               const std::map<std::string, int64_t>& refreshed_micros) {
  const OpenedTable table = TRY(OpenTable(context, {object.name}, Use::kDescribe));
  if (!RefreshedKindOf(table.snapshot.metadata())) return std::nullopt;
  const std::optional<Schedule> schedule =
      TRY(ReadDefinition(table.snapshot.metadata(), table.shown)).statement.schedule;
  if (!schedule) return std::nullopt;
  DueRefresh refresh{SpellName(object.name), object.owner, schedule->kind == Schedule::Kind::kOnUpdate};
  const auto known = refreshed_micros.find(refresh.table);
  const int64_t last = known == refreshed_micros.end() ? 0 : known->second;
  const std::optional<int64_t> due = refresh.awaits_update
                                         ? last + schedule->interval_micros
                                         : TRY(NextDue(*schedule, std::max(last, table.snapshot.modified_micros())));
  if (!due || *due > context.env.clock.NowMicros()) return std::nullopt;
  return refresh;
}

Result<bool> SourcesChanged(const CommandContext& context, const QualifiedName& name, std::set<std::string>& seen) {
  const OpenedTable table = TRY(OpenTable(context, name, Use::kRefresh));
  const Definition definition = TRY(ReadDefinition(table.snapshot.metadata(), table.shown));
  const Query& query = *definition.statement.table.query;
  const Resolver resolver = context.resolver.InsideView({.schema = definition.schema});
  const PlanContext planning = definition.Planning(context, resolver);
  if (definition.statement.kind == RefreshedKind::kStreamingTable) {
    const Input stream = TRY(FindStreamInput(planning, definition.source, query));
    if (stream.kind == &FilesKind())
      return HasArrivals(
          context, TRY(BindFileStream(planning.With(stream.resolver), stream.source, stream.relation)).read.path.text,
          seen);
  }
  TRY(Binder(planning, definition.source).BindQuery(query));
  std::set<std::string> versions;
  for (const auto& [location, source] : planning.shared->snapshots)
    versions.insert(Format("{} {}", source.metadata().id, source.version()));
  return std::exchange(seen, versions) != versions;
}

}  // namespace

Result<std::vector<DueRefresh>> Session::DueRefreshes(const std::map<std::string, int64_t>& refreshed_micros) {
  std::vector<DueRefresh> due;
  TRY(AsStatement([&](const CommandContext& context) -> Status {
    TRY(context.resolver.RequireAdministrator("list the refreshes that are due"));
    for (const CatalogObject& table : TRY(AllTables(context.resolver.catalog()))) {
      TRY(context.monitor.CheckCancelled());
      if (table.view) continue;
      // One table that cannot be read must not hold up the others.
      const Result<std::optional<DueRefresh>> refresh = RefreshIfDue(context, table, refreshed_micros);
      if (!refresh) context.monitor.Notice(Format("{}: {}", SpellName(table.name), refresh.error().ToString()));
      if (refresh && *refresh) due.push_back(**refresh);
    }
    return {};
  }));
  return due;
}

Result<bool> Session::HasUpdates(const std::string& table, std::set<std::string>& seen) {
  const std::string sql = "REFRESH TABLE " + table;
  const std::optional<ParsedStatement> parsed = TRY(ScriptParser(sql).Next());
  const QualifiedName name{std::get<RefreshStatement>(parsed->statement).table.parts};
  bool has_updates = false;
  TRY(AsStatement([&](const CommandContext& context) -> Status {
    has_updates = TRY(SourcesChanged(context, name, seen));
    return {};
  }));
  return has_updates;
}

}  // namespace lakeload
