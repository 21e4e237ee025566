#pragma once

#include <cstdint>
#include <span>

#include "catalog/catalog.h"
#include "flow/flow.h"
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

/// Fails if the request cannot work on this table, whatever the files.
Status CheckLoadable(const Snapshot& table, const LoadRequest& request);
/// COPY INTO: one batch, of all the files that the table lacks.
Result<LoadResult> Load(const PlanContext& context, Engine& engine, const Snapshot& table, const LoadRequest& request);
/// Fails, with the remedies, if another source than the request's has loaded any of the files.
Status CheckOwnHistory(const LoadRequest& request, std::span<const KnownFile> files);

/// What Load would write, for at most `rows` records, without writing anything.
Result<LoadPreview> Validate(const PlanContext& context, Engine& engine, const Snapshot& table,
                             const LoadRequest& request, int64_t rows);

/// Records the files as loaded, without their rows.
Status MarkLoaded(const PlanContext& context, const Snapshot& table, const LoadRequest& request);

/// What a load would do with each file and folder that it meets, by path.
Result<std::vector<FileVerdict>> Explain(const PlanContext& context, const Snapshot& table, const LoadRequest& request);

/// For 'onChange' = 'replace': plans to take out the rows that earlier loads of the `replaced` files left in the table.
/// `known` are all files of the load, which fills `path_column`.
Result<BatchOutput::Retraction> PlanRetraction(const PlanContext& context, const Ledger& ledger,
                                               std::span<const KnownFile* const> replaced,
                                               std::span<const KnownFile> known, const std::string& path_column,
                                               bool has_other_flows);

Failure NoPathColumnFailure(std::string_view what);

}  // namespace lakeload
