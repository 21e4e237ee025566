#pragma once

#include <cstdint>
#include <set>

#include "catalog/catalog.h"
#include "delta/commit.h"
#include "query/engine.h"
#include "sources/files/planning/load_plan.h"
#include "sources/files/recognition.h"

namespace lakeload {

/// How the ledger names files.
struct FileKeys {
  /// Gives the end of the path.
  std::function<std::string_view(std::string_view path)> key_of;
  std::function<std::string(std::string_view key)> path_of;
};

/// The catalog must outlive them.
FileKeys KeysOf(const Catalog& catalog);

/// What becomes of a file that has changed since it was loaded.
enum class OnChange : uint8_t {
  kSkip,
  /// If it has only grown, its new records are loaded.
  kAppend,
  /// It takes the place of its earlier rows, and so does one that `force` loads again.
  kReplace,
};

struct LoadRequest {
  SourceSelection selection;
  LoadShape shape;
  FileKeys keys;
  /// Loads files whatever the ledger says.
  bool force = false;
  OnChange on_change = OnChange::kSkip;
  /// With kAppend: a new file does not wait for its writer to close it.
  bool follows_open_files = false;
  bool marks_loaded = false;
  /// A file with a new time is loaded again, and its earlier rows stay.
  bool reloads_changed = false;
  LoaderInfo loader;
  /// As in Flow.
  std::vector<std::string> partition_by;
  std::optional<Metadata> starts_over;
  /// As in LoadedParts.
  std::string recipe;
  /// It is `lakeload load`, so advice names its flags.
  bool is_folder_load = false;

  [[nodiscard]] LoadKind Kind() const {
    if (marks_loaded) return LoadKind::kMarkLoaded;
    return force ? LoadKind::kForce : LoadKind::kNewFiles;
  }
  [[nodiscard]] bool ReplacesChanged() const { return on_change == OnChange::kReplace; }
  [[nodiscard]] bool Takes(const KnownFile& file) const {
    return file.state == FileState::kNew || file.state == FileState::kGrown || Reloads(file) || file.may_lack_parts;
  }
  /// Whatever the table has of the file already.
  [[nodiscard]] bool Reloads(const KnownFile& file) const {
    if (file.state == FileState::kUnsettled) return false;
    const bool has_new_time =
        file.state == FileState::kTouched && file.entry->modified_micros != file.file->modified_micros;
    return force || (reloads_changed && has_new_time) ||
           ((ReplacesChanged() || reloads_changed) && file.state == FileState::kChanged);
  }
  [[nodiscard]] bool Replaces(const KnownFile& file) const { return ReplacesChanged() && file.entry && Reloads(file); }
  /// Only the members or sheets that the table lacks are read.
  [[nodiscard]] bool Extends(const KnownFile& file) const { return file.may_lack_parts && !Reloads(file); }
};

struct LoadResult {
  int64_t rows = 0;
  int64_t replaced_rows = 0;
  int64_t corrupt_files = 0;
  int64_t files = 0;
  /// Before filters and expectations.
  int64_t rows_read = 0;
  int64_t rejects = 0;
  /// The paths of the files that were not loaded: those that are still being written, and the corrupt or changed ones.
  std::set<std::string> unsettled;
  std::set<std::string> passed_over;
  /// The paths that loaded files have left.
  std::set<std::string> freed;
};

/// What a stream adds to one turn.
struct LoadBatchPlan {
  /// In place of a listing.
  std::span<const SourceFile> files;
  LoadIndex& index;
  /// The files are only recorded, and there is a commit even without any.
  bool passes_over = false;
  /// Files that are still being written need no notice.
  bool retries_soon = false;
  /// In place of FindSourceSchema, if set.
  std::function<Result<SourceSchema>(std::span<const SourceFile* const>, const ReadRequest&, SurveyDepth)> find_schema;
  /// Called before each attempt to commit.
  std::function<Status(const Ledger&, StagedEntries&, Changes&)> complete;
};

struct LoadPreview {
  Schema schema;
  std::vector<Row> rows;
};

struct FileVerdict {
  std::string path;
  bool loads = false;
  std::string reason;
};

/// One turn of the pipeline: finds the files that the table lacks, writes their rows, and commits both. After an
/// error other than kCommitOutcomeUnknown, the table is unchanged.
Result<LoadResult> Load(const PlanContext& context, Engine& engine, const Snapshot& table, const LoadRequest& request,
                        const LoadBatchPlan* batch = nullptr);

/// Starts the notice about files that were passed over because they have changed.
std::string ChangedFilesNotice(const LoadRequest& request, bool has_longer_file);

/// Fails, with the remedies, if another source than the request's has loaded any of the files.
Status CheckOwnHistory(const LoadRequest& request, std::span<const KnownFile> files);

/// The same turn, for at most `rows` records, without writing anything.
Result<LoadPreview> Validate(const PlanContext& context, Engine& engine, const Snapshot& table,
                             const LoadRequest& request, int64_t rows);

/// Records the files as loaded, without their rows.
Status MarkLoaded(const PlanContext& context, const Snapshot& table, const LoadRequest& request);

/// What a load would do with each file and folder that it meets, by path.
Result<std::vector<FileVerdict>> Explain(const PlanContext& context, const Snapshot& table, const LoadRequest& request);

}  // namespace lakeload
