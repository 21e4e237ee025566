#include "base/threads.h"
#include "delta/features.h"
#include "formats/source/settled_file.h"
#include "sources/files/fingerprint.h"
#include "sources/files/load.h"
#include "sources/files/load_record.h"
#include "table/transaction.h"

namespace lakeload {
namespace {

// Nothing for a file that is still being written.
Result<std::optional<uint64_t>> SettledFingerprint(Env env, const SourceFile& file, const ListingOptions& options) {
  const std::unique_ptr<InputFile> input = TRY(OpenIfSettled(env, file, options));
  if (!input) return std::nullopt;
  const uint64_t fingerprint = TRY(FingerprintingFile(*input, {}).Finish());
  return TRY(input->HasChanged()) ? std::nullopt : std::optional(fingerprint);
}

}  // namespace

Status MarkLoaded(const PlanContext& context, const Snapshot& table, const LoadRequest& request) {
  const Monitor& monitor = context.monitor;
  const ReadOptions& options = request.shape.options;
  TRY(CheckWritable(table));
  const std::vector<SourceFile> files = TRY(Discover(context.env.storage, request.selection, options, monitor));
  std::vector<std::string> marked;
  std::vector<std::string> unsettled;
  const ChangeBuilder mark = [&](const Snapshot& base) -> Result<std::optional<Changes>> {
    const Ledger ledger = TRY(Ledger::Open(base));
    std::vector<KnownFile> known = TRY(Recognize(context.env, ledger, files, request));
    std::erase_if(known, [](const KnownFile& file) {
      return file.state == FileState::kLoaded && file.entry->source == kCopySource && !file.may_lack_parts;
    });
    std::vector<Result<std::optional<uint64_t>>> fingerprints(known.size());
    ParallelFor(known.size(), [&](size_t i) {
      if (!monitor.cancelled) fingerprints[i] = SettledFingerprint(context.env, *known[i].file, options.listing);
    });
    TRY(monitor.CheckCancelled());
    marked.clear();
    unsettled.clear();
    std::vector<const KnownFile*> recorded;
    for (size_t i = 0; i < known.size(); ++i) {
      const std::optional<uint64_t> fingerprint = TRY(auto(fingerprints[i]));
      (fingerprint ? marked : unsettled).push_back(known[i].file->shown);
      if (fingerprint) recorded.push_back(&known[i]);
    }
    if (recorded.empty() && !ledger.in_doubt()) return std::nullopt;
    const std::string path_column = PathColumnOf(request.shape, base.schema());
    const StagedEntries staged = TRY(StageEntries(ledger, recorded, request.loader.source, [&](const KnownFile& file) {
      LedgerEntry entry = NewEntry(file, request.loader.source);
      entry.fingerprint = fingerprints[&file - known.data()]->value_or(0);
      entry.marked = true;
      entry.path_column = path_column;
      return entry;
    }));
    return Changes{.operation = "COPY INTO",
                   .parameters = {{"markLoaded", "true"}},
                   .metrics = {{"numMarkedFiles", std::to_string(recorded.size())}},
                   .txns = {TRY(ledger.Record(staged, LoadKind::kMarkLoaded))}};
  };
  TRY(CommitToTable(table, mark, monitor));
  NoticeFiles(monitor, marked, "Marked as loaded");
  NoticeFiles(monitor, unsettled, "Not marked, as they are empty, still being written or gone");
  return {};
}

}  // namespace lakeload
