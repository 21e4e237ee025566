#include <algorithm>

#include "formats/source/settled_file.h"
#include "sources/files/load.h"

namespace lakeload {

Result<std::vector<FileVerdict>> Explain(const PlanContext& context, const Snapshot& table,
                                         const LoadRequest& request) {
  std::vector<FileVerdict> verdicts;
  SourceSelection selection = request.selection;
  selection.on_skip = [&](std::string path, std::string_view reason) {
    verdicts.push_back({std::move(path), false, std::string(reason)});
  };
  const std::vector<SourceFile> files =
      TRY(Discover(context.env.storage, selection, request.shape.options, context.monitor));
  const Ledger ledger = TRY(Ledger::Open(table));
  TRY(ledger.CheckKnown(request.Kind()));
  const std::vector<KnownFile> all = TRY(Recognize(context.env, ledger, files, request));
  TRY(CheckOwnHistory(request, all));
  for (const KnownFile& known : all) {
    FileVerdict& verdict = verdicts.emplace_back(known.file->shown, request.Takes(known), "new");
    if (known.entry) {
      verdict.reason =
          Format("{} in version {}", known.entry->marked ? "marked as loaded" : "already loaded", known.entry->version);
      if (known.state == FileState::kMoved || known.state == FileState::kLinked)
        verdict.reason =
            Format("{}; {} as {}", known.HasMoved() ? "moved" : "a hard link", verdict.reason, known.entry->file_path);
      if (known.state == FileState::kTouched) verdict.reason += ", and only its time has changed";
      if (known.state == FileState::kChanged)
        verdict.reason = Format("changed since it was {} in version {}", known.entry->marked ? "marked" : "loaded",
                                known.entry->version);
      if (request.Extends(known))
        verdict.reason += ", but other sheets or members may be new";
      else if (known.state == FileState::kGrown)
        verdict.reason += "; the records that it has gained since are loaded";
      else if (verdict.loads)
        verdict.reason += request.ReplacesChanged() ? "; its rows are replaced" : "; force loads it again";
    } else if (known.state == FileState::kLinked) {
      verdict.reason = "a hard link to another new file";
    }
    const bool must_be_settled = verdict.loads && !known.growth;
    if (known.state == FileState::kUnsettled ||
        (must_be_settled && !TRY(OpenIfSettled(context.env, *known.file, request.shape.options.listing)))) {
      verdict = {verdict.path, false, known.file->size == 0 ? "empty" : "still being written"};
    }
    if (verdict.loads && request.marks_loaded)
      verdict = {verdict.path, false, "markLoaded records it without its rows"};
  }
  std::ranges::sort(verdicts, {}, &FileVerdict::path);
  return verdicts;
}

}  // namespace lakeload
