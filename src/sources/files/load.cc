#include "sources/files/load.h"

#include <algorithm>

#include "delta/features.h"
#include "flow/coordinator.h"
#include "sources/files/file_batch.h"

namespace lakeload {

FileKeys KeysOf(const Catalog& catalog) {
  return {[&](std::string_view path) { return path.substr(path.size() - catalog.KeyOf(path).size()); },
          [&](std::string_view key) { return catalog.PathOf(key); }};
}

Status CheckOwnHistory(const LoadRequest& request, std::span<const KnownFile> files) {
  const auto foreign = std::ranges::find_if(files, [&](const KnownFile& file) {
    return file.entry && request.loader.Of(file.entry->source, file.entry->marked) == Ownership::kForeign;
  });
  if (foreign == files.end()) return {};
  return Fail(
      "FILES_LOADED_BY_ANOTHER_SOURCE", "{} has loaded {} into this table already. {}",
      foreign->entry->source == kCopySource ? "COPY INTO" : "A stream with another checkpoint", foreign->file->shown,
      request.shape.query ? "To go on where that left off, set the option cloudFiles.existingHistory to 'adopt'; to "
                            "load such files a second time, to 'reload'."
                          : "To go on where that left off, run COPY INTO once with COPY_OPTIONS ('markLoaded' = "
                            "'true') over the files that it has loaded; to load them a second time, use 'force'.");
}

Status CheckLoadable(const Snapshot& table, const LoadRequest& request) {
  TRY(CheckWritable(table));
  // Only binding shows what a stream's query fills.
  if (request.ReplacesChanged() && !request.shape.query && PathColumnOf(request.shape, table.schema()).empty())
    return NoPathColumnFailure("this statement fills none");
  return {};
}

Result<LoadResult> Load(const PlanContext& context, Engine& engine, const Snapshot& table, const LoadRequest& request) {
  TRY(CheckLoadable(table, request));
  const Flow flow{.operation = "COPY INTO", .kind = request.Kind()};
  const FlowContext copy{context, engine, flow};
  FileBatch batch(copy, request);
  TRY(batch.List(table));
  const BatchResult result = TRY(RunBatch(copy, table, std::bind_front(&FileBatch::Write, &batch)));
  batch.Report(result);
  return LoadResult{result.progress.output_rows, result.deleted_rows, batch.CountCorruptFiles()};
}

Result<LoadPreview> Validate(const PlanContext& context, Engine& engine, const Snapshot& table,
                             const LoadRequest& request, int64_t rows) {
  TRY(CheckLoadable(table, request));
  const Flow flow{.kind = request.Kind()};
  const FlowContext copy{context, engine, flow};
  const Transaction never_committed(context.env, table.location(), context.monitor);
  FileBatch batch(copy, request, rows);
  TRY(batch.List(table));
  return batch.Preview(TRY(OpenBatchTarget(flow, never_committed, table)));
}

}  // namespace lakeload
