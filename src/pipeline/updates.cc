#include "pipeline/updates.h"

#include "commands/commands.h"
#include "commands/flows/definition.h"
#include "plan/inputs.h"
#include "sources/files/stream/stream_options.h"
#include "sources/registry.h"

namespace lakeload {

Result<bool> HasUpdates(const CommandContext& context, const QualifiedName& name, SeenInputs& seen) {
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

}  // namespace lakeload
