#include "base/text.h"
#include "plan/inputs.h"
#include "sources/delta/table_stream.h"
#include "sources/registry.h"

namespace lakeload {
namespace {

Result<SourceMarks> MarkVersion(const PlanContext& context, const Input& input, const SourceMarks& /*known*/) {
  const QualifiedName& name = std::get<Relation::Table>(input.relation.form).name;
  const Result<ResolvedTable> resolved = context.resolver.ResolveTable(name);
  // These views of the catalog have no versions.
  if (!resolved && name.parts.size() > 1 && EqualsIgnoreCase(name.parts.end()[-2], "information_schema"))
    return SourceMarks();
  const Snapshot table = TRY(context.LatestOf(TRY(resolved).location));
  return SourceMarks{Format("{} {}", table.metadata().id, table.version())};
}

}  // namespace

const SourceKind& DeltaKind() {
  static const SourceKind kKind{.reads_name = [](const Relation&, const Relation::Table&) { return true; },
                                .open_stream = OpenTableStream,
                                .mark_contents = MarkVersion};
  return kKind;
}

}  // namespace lakeload
