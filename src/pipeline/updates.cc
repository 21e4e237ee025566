#include "pipeline/updates.h"

#include <algorithm>

#include "commands/flows/definition.h"
#include "plan/inputs.h"

namespace lakeload {
namespace {

Result<SourceMarks> MarksOf(const PlanContext& context, const Input& input, const SourceMarks& known) {
  if (input.kind != nullptr) return input.kind->mark_contents(context, input, known);
  // Of the other table functions, some read a table, as load_history does. Binding shows which. It fails for one that
  // takes a column, and those read none.
  const PlanContext fresh = context.Fresh();
  std::ignore = Binder(fresh, input.source).BindRelation(input.relation);
  SourceMarks marks;
  for (const auto& [location, table] : fresh.shared->snapshots)
    marks.insert(Format("{} {}", table.metadata().id, table.version()));
  return marks;
}

}  // namespace

Result<bool> HasUpdates(const CommandContext& context, const QualifiedName& name, SeenInputs& seen) {
  const OpenedTable table = TRY(OpenTable(context, name, Use::kRefresh));
  const Definition definition = TRY(ReadDefinition(table.snapshot.metadata(), table.shown));
  const bool is_streaming_table = definition.statement.kind == RefreshedKind::kStreamingTable;
  SeenInputs now;
  bool has_updates = false;
  for (const StoredFlow& stored : definition.flows) {
    if (stored.flow.is_once) continue;
    const Resolver resolver = definition.ResolverOf(context, stored);
    const PlanContext planning = definition.Planning(context, resolver);
    const AutoCdc* changes = stored.flow.changes.get();
    const bool streams = is_streaming_table && (changes == nullptr || !changes->is_snapshot);
    const Query& query = changes != nullptr && changes->version_query ? *changes->version_query : *stored.flow.query;
    for (const Input& input : TRY(FindInputs(planning, stored.source, query))) {
      // What a stream is joined with brings no rows by itself.
      if (streams && !input.relation.streams) continue;
      // The same name may mean another table inside a view.
      const std::string key = Format("{} {}", now.size(), input.source.TextOf(input.relation.span));
      const SourceMarks& before = seen[key];
      const SourceMarks& marks = now[key] = TRY(MarksOf(planning.With(input.resolver), input, before));
      // What has left a source changes a view, but gives a stream nothing to do.
      has_updates |= streams ? !std::ranges::includes(before, marks) : marks != before;
    }
  }
  seen = std::move(now);
  return has_updates;
}

}  // namespace lakeload
