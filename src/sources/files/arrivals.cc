#include "sources/files/arrivals.h"

#include "formats/source/settled_file.h"
#include "ledger/file_traits.h"
#include "sources/files/planning/source_schema.h"

namespace lakeload {

Result<SourceMarks> MarkFinishedFiles(const PlanContext& context, const std::string& path, const ReadOptions& options,
                                      const SourceMarks& known, std::vector<std::string> excluded) {
  const ResolvedPath root = TRY(context.resolver.ResolvePath(path));
  excluded.append_range(ExcludedFolders(context, options));
  const SourceSelection selection{.root = root.path, .shown_root = root.shown, .excluded = std::move(excluded)};
  const auto files = TRY(IfFound(Discover(context.env.storage, selection, options, Monitor())));
  SourceMarks marks;
  if (!files) return marks;
  for (const SourceFile& file : *files) {
    TRY(context.monitor.CheckCancelled());
    std::string mark = Format("{} {} {} {}", file.size, file.modified_micros, StampOf(file), file.path);
    // A file that cannot be opened counts too, so that whoever reads it tells why.
    if (known.contains(mark) || OpenIfSettled(context.env, file, options.listing) != nullptr)
      marks.insert(std::move(mark));
  }
  return marks;
}

}  // namespace lakeload
