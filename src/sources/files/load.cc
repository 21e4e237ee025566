#include "sources/files/load.h"

#include <algorithm>

#include "base/text.h"
#include "delta/commit.h"
#include "delta/data_files.h"
#include "delta/features.h"
#include "delta/schema/schema_json.h"
#include "delta/table_changes.h"
#include "flow/evolved_metadata.h"
#include "formats/source/bad_records.h"
#include "formats/source/file_notes.h"
#include "ledger/load_index.h"
#include "ledger/path_column.h"
#include "ledger/upkeep.h"
#include "query/table_target.h"
#include "sources/files/executors/executor_pool.h"
#include "sources/files/file_parts.h"
#include "sources/files/growth.h"
#include "sources/files/load_record.h"
#include "sources/files/planning/source_schema.h"
#include "sources/files/replacement.h"
#include "sources/files/task_set.h"

namespace lakeload {
namespace {

// Whether other files, or other records, could have given a schema under which the error would not be.
bool IsDueToTheSample(const Error& error, const ReadOptions& options) {
  return error.kind == ErrorKind::kSchemaDrift || error.kind == ErrorKind::kUnresolvedColumn ||
         (error.kind == ErrorKind::kTypeMismatch && options.infer_types);
}

class Loader {
 public:
  Loader(const PlanContext& context, Engine& engine, const LoadRequest& request, const LoadBatchPlan* batch = nullptr)
      : context_(context),
        env_(context.env),
        monitor_(context.monitor),
        engine_(engine),
        request_(request),
        batch_(batch) {}

  Result<LoadResult> Run(const Snapshot& table) {
    TRY(FindFiles(table));
    const auto committed = CommitToTable(table, [&](const Snapshot& base) { return Prepare(base); }, monitor_);
    if (committed) Report();
    if (committed ? committed->has_value() : committed.error().kind == ErrorKind::kCommitOutcomeUnknown) {
      if (tasks_) tasks_->Keep();
      if (kept_rows_) kept_rows_->Keep();
    }
    if (!committed) return std::unexpected(committed.error());
    return result_;
  }

  Result<LoadPreview> Preview(const Snapshot& table, int64_t rows) {
    validate_rows_ = rows;
    TRY(FindFiles(table));
    TRY(CatchUp(table));
    LoadPreview preview{tasks_ ? tasks_->plan().schema : table.schema()};
    for (const TaskResult* task : TaskResults()) preview.rows.append_range(task->preview);
    preview.rows.resize(std::min(preview.rows.size(), kPreviewRows));
    if (!tasks_) monitor_.Notice("There is no new file to validate.");
    return preview;
  }

 private:
  Status FindFiles(const Snapshot& table) {
    TRY(CheckWritable(table));
    if (request_.ReplacesChanged() && PathColumnOf(request_.shape, table.schema()).empty())
      return NoPathColumnFailure("this statement fills none");
    if (batch_ != nullptr) {
      files_.assign_range(batch_->files);
      return {};
    }
    SourceSelection selection = request_.selection;
    // Most files of a large folder are loaded already, and then take no memory.
    if (!request_.force && !request_.ReplacesChanged() && selection.files.empty()) {
      const std::string root(request_.keys.key_of(selection.root));
      TRY(own_index_.emplace(request_.loader, root.substr(0, root.find_first_of("*?[{")))
              .CatchUp(TRY(Ledger::Open(table))));
      selection.is_wanted = [&](const FileInfo& file, std::string_view) {
        return !own_index_->LoadedAt(request_.keys.key_of(file.path), file);
      };
    }
    files_ = TRY(Discover(env_.storage, selection, request_.shape.options, monitor_));
    return {};
  }

  [[nodiscard]] LoadIndex* Index() {
    if (own_index_) return &*own_index_;
    return batch_ != nullptr ? &batch_->index : nullptr;
  }

  Status RecognizeFiles(const Ledger& ledger) {
    const int64_t generation = own_index_ ? own_index_->generation() : 0;
    if (Index() != nullptr) TRY(Index()->CatchUp(ledger));
    std::map<const SourceFile*, std::string> earlier_paths;
    for (auto& [file, listed] : std::exchange(listed_paths_, {}))
      earlier_paths[file] = std::exchange(Own(file).shown, listed);
    if (own_index_ && generation != own_index_->generation()) {
      // A RESTORE has undone files that the listing left out.
      tasks_.reset();
      left_out_.clear();
      TRY(FindFiles(ledger.table()));
    }
    known_.clear();
    known_ = TRY(Recognize(env_, ledger, files_, request_, Index()));
    TRY(CheckOwnHistory(request_, known_));
    corrections_.clear();
    std::map<const SourceFile*, std::string> paths;
    for (const KnownFile& known : known_) {
      SourceFile& file = Own(known.file);
      if (request_.Replaces(known)) corrections_.insert(&file);
      // However the path is spelled this time, the new rows get the value that the old ones had.
      const bool goes_on = request_.Replaces(known) || request_.Extends(known) || known.state == FileState::kGrown;
      if (goes_on && file.shown != known.entry->file_path)
        listed_paths_[&file] = std::exchange(file.shown, paths[&file] = known.entry->file_path);
      if (PlanParts(request_, known, file)) tasks_.reset();
    }
    if (paths != earlier_paths) tasks_.reset();
    return {};
  }

  SourceFile& Own(const SourceFile* file) { return files_[file - files_.data()]; }

  [[nodiscard]] const std::string& ListedPath(const KnownFile& known) const {
    const auto listed = listed_paths_.find(known.file);
    return listed == listed_paths_.end() ? known.file->shown : listed->second;
  }

  // Makes the work hold what this version of the table lacks. Whatever is still good of earlier work is kept.
  Result<Ledger> CatchUp(const Snapshot& table) {
    TRY(CheckWritable(table));
    Ledger ledger = TRY(Ledger::Open(table));
    if (request_.starts_over) ledger.StartOver();
    TRY(ledger.CheckKnown(request_.Kind()));
    ledger_ = ledger;
    TRY(RecognizeFiles(ledger));
    const Metadata& metadata = request_.starts_over ? *request_.starts_over : table.metadata();
    if (metadata != planned_for_) tasks_.reset();
    planned_for_ = metadata;
    schema_ = request_.starts_over ? TRY(SchemaFromJson(metadata.schema_json)) : table.schema();
    TRY(WriteRows(table));
    return ledger;
  }

  [[nodiscard]] std::vector<const TaskResult*> TaskResults() const {
    return tasks_ ? tasks_->TaskResults() : std::vector<const TaskResult*>();
  }

  // Called again after each lost race.
  Result<std::optional<Changes>> Prepare(const Snapshot& table) {
    const Ledger ledger = TRY(CatchUp(table));
    std::vector<const KnownFile*> recorded = CountResults();
    if (recorded.empty() && !request_.starts_over && !PassesOver()) return std::nullopt;
    const std::string path_column = PathColumnOf(request_.shape, schema_);
    StagedEntries staged = TRY(StageEntries(ledger, std::move(recorded), request_.loader.source,
                                            [&](const KnownFile& known) { return EntryOf(known, path_column); }));
    if (!path_column.empty()) RememberPathColumn(path_column, staged);
    for (const TaskResult* task : TaskResults()) {
      if (task->rejects) staged.rejects.push_back(*task->rejects);
    }
    Changes changes = TRY(DescribeChanges(table));
    TRY(RemoveReplaced(table, ledger, path_column, changes));
    if (request_.starts_over) changes.removes = TRY(RemoveAllFiles(table));
    if (batch_ != nullptr) TRY(batch_->complete(ledger, staged, changes));
    changes.txns.push_back(TRY(ledger.Record(staged, request_.Kind())));
    return changes;
  }

  Status RemoveReplaced(const Snapshot& table, const Ledger& ledger, const std::string& path_column, Changes& changes) {
    std::vector<const KnownFile*> replaced;
    for (const KnownFile& known : known_) {
      if (request_.Replaces(known) && results_.Of(known.file)) replaced.push_back(&known);
    }
    kept_rows_.reset();
    if (replaced.empty() || !tasks_) return {};
    kept_rows_.emplace(env_, TRY(MakeTarget(context_, engine_, table.location(), table.metadata())), monitor_);
    const Rewritten rewritten =
        TRY(RemoveEarlierRows(context_, engine_, table, ledger, replaced, known_, path_column, *kept_rows_));
    for (const AddFile& file : rewritten.removed)
      changes.removes.push_back(MakeRemoveFile(file, env_.clock.NowMillis()));
    changes.appended_files = std::ssize(changes.adds);
    changes.adds.append_range(tasks_->DataFiles(/*with_corrections=*/true));
    changes.adds.append_range(kept_rows_->files());
    changes.metrics.emplace("numDeletedRows", std::to_string(result_.replaced_rows = rewritten.deleted));
    return {};
  }

  [[nodiscard]] bool PassesOver() const { return batch_ != nullptr && batch_->passes_over; }

  [[nodiscard]] std::vector<const SourceFile*> Pending() const {
    std::vector<const SourceFile*> pending;
    pending.reserve(known_.size());
    for (const KnownFile& known : known_) {
      if (request_.Takes(known) && !left_out_.contains(known.file) && !PassesOver()) pending.push_back(known.file);
    }
    return pending;
  }

  // Plans from a sample, which is nearly always enough, and starts again from all the files where it was not.
  Status WriteRows(const Snapshot& table) {
    while (true) {
      const std::vector<const SourceFile*> pending = Pending();
      if (pending.empty()) {
        tasks_.reset();
        return {};
      }
      const Status written = (tasks_ ? Status() : Plan(table, pending)).and_then([&] {
        return tasks_->WriteExactly(pending, corrections_, left_out_);
      });
      const bool sample_misled =
          !written && depth_ == SurveyDepth::kSample && IsDueToTheSample(written.error(), request_.shape.options);
      // A file that changed since its survey must not leave its mark on the schema.
      const bool schema_in_doubt =
          written && tasks_->plan().schema != schema_ && std::ranges::any_of(pending, [&](const SourceFile* file) {
            return file->size > 0 && left_out_.contains(file);
          });
      if (!sample_misled && !schema_in_doubt) return written;
      if (sample_misled) depth_ = SurveyDepth::kWhole;
      tasks_.reset();
    }
  }

  Status Plan(const Snapshot& table, std::span<const SourceFile* const> pending) {
    const ReadRequest survey = TRY(SurveyRequest(context_, request_.shape, schema_));
    SourceSchema source =
        TRY(batch_ != nullptr && batch_->find_schema ? batch_->find_schema(pending, survey, depth_)
                                                     : FindSourceSchema(env_, pending, survey, depth_, monitor_));
    LoadPlan plan = TRY(PlanLoad(context_, request_.shape, schema_, source));
    evolved_ =
        TRY(EvolvedMetadata(planned_for_, plan.schema, request_.partition_by, request_.shape.widens_types, env_.clock));
    target_ = TRY(MakeTarget(context_, engine_, table.location(), evolved_));
    TaskContext tasks{env_, engine_, std::move(plan), target_, validate_rows_};
    std::optional<PlanInputs> shipped = ForExecutors(tasks, std::move(source));
    tasks_.emplace(std::move(tasks), std::move(shipped), monitor_);
    return {};
  }

  // Nothing if the tasks are to run in this process.
  std::optional<PlanInputs> ForExecutors(const TaskContext& tasks, SourceSchema source) {
    if (engine_.executor_pool() == nullptr || validate_rows_) return std::nullopt;
    source.tasks.clear();
    PlanInputs inputs{.shape = request_.shape,
                      .session = context_.session,
                      .table_schema = schema_,
                      .source = std::move(source),
                      .location = target_.location,
                      .metadata = evolved_,
                      .temporary_views = ViewsNamedIn(request_.shape, context_.resolver)};
    if (!engine_.executor_pool()->Takes(inputs, tasks, monitor_)) return std::nullopt;
    return inputs;
  }

  [[nodiscard]] bool HadNoNewPart(const KnownFile& known, const FileResult& read) const {
    return request_.Extends(known) && read.parts && read.parts->empty();
  }

  [[nodiscard]] bool Marks(const KnownFile& known) const { return PassesOver() && known.state == FileState::kNew; }

  // Gives the files that get an entry. A moved or touched one does, so that it stays known at no cost.
  std::vector<const KnownFile*> CountResults() {
    results_ = tasks_ ? tasks_->Results() : FileResults();
    result_ = {.corrupt_files =
                   std::ranges::count_if(left_out_, [](const auto& file) { return file.second.has_value(); })};
    for (const TaskResult* task : TaskResults()) result_.rows += task->rows;
    std::vector<const KnownFile*> recorded;
    recorded.reserve(known_.size());
    for (const KnownFile& known : known_) {
      const std::optional<FileResult> read = results_.Of(known.file);
      const bool is_repeat = (known.HasMoved() || known.state == FileState::kTouched) && !request_.Takes(known);
      if (!read && !is_repeat && !Marks(known)) continue;
      recorded.push_back(&known);
      if (known.HasMoved()) result_.freed.insert(request_.keys.path_of(known.entry->key));
      if (!read) continue;
      result_.files += HadNoNewPart(known, *read) ? 0 : 1;
      result_.rows_read += read->rows;
      result_.rejects += read->rejects;
    }
    return recorded;
  }

  [[nodiscard]] LedgerEntry EntryOf(const KnownFile& known, const std::string& path_column) const {
    const std::optional<FileResult> read = results_.Of(known.file);
    if (!read && known.entry) return RepeatedEntry(known, request_.loader.source);
    LedgerEntry entry = NewEntry(known, request_.loader.source);
    entry.marked = !read;
    if (!read) return entry;
    if (ListedPath(known) != entry.file_path) entry.listed_path = ListedPath(known);
    entry.is_repeat = HadNoNewPart(known, *read);
    entry.fingerprint = read->fingerprint + (known.growth ? known.growth->head_fingerprint : 0);
    entry.rows_loaded = read->rows;
    entry.rows_rejected = read->rejects;
    entry.path_column = entry.is_repeat ? known.entry->path_column : path_column;
    entry.parts = PartsAfterLoad(request_, known, read->parts);
    const bool keeps_rows = known.entry && known.entry->empty_reading == 0 && !request_.Replaces(known);
    if (read->rows == 0 && !keeps_rows) entry.empty_reading = request_.loader.reading;
    if (request_.Extends(known) && known.state == FileState::kChanged) {
      // The earlier parts are still those of the old content, so the file goes on counting as changed.
      entry.size = known.entry->size;
      entry.modified_micros = known.entry->modified_micros;
      entry.fingerprint = known.entry->fingerprint;
      entry.stamp = known.entry->stamp;
    }
    return entry;
  }

  [[nodiscard]] Result<Changes> DescribeChanges(const Snapshot& table) const {
    Changes changes{.operation = "COPY INTO"};
    // RemoveReplaced adds the others.
    if (tasks_) changes.adds = tasks_->DataFiles(/*with_corrections=*/false);
    int64_t files = 0;
    int64_t bytes = 0;
    for (const TaskResult* task : TaskResults()) {
      files += std::ssize(task->files);
      for (const AddFile& file : task->files) bytes += file.size;
    }
    changes.metrics = {{"numFiles", std::to_string(files)},
                       {"numInputFiles", std::to_string(result_.files)},
                       {"numOutputRows", std::to_string(result_.rows)},
                       {"numOutputBytes", std::to_string(bytes)},
                       {"numSkippedCorruptFiles", std::to_string(result_.corrupt_files)}};
    ExpectationCounts expectations;
    for (const TaskResult* task : TaskResults()) expectations.Add(task->expectations);
    changes.metrics.merge(expectations.ToMetrics());
    const Metadata metadata = tasks_ ? TRY(target_.WithIdentitiesUsed(evolved_)) : planned_for_;
    if (metadata != table.metadata()) changes.metadata = metadata;
    return changes;
  }

  void ReportTwins() {
    std::vector<std::pair<uint64_t, const SourceFile*>> contents;
    contents.reserve(result_.files);
    for (const KnownFile& known : known_) {
      const std::optional<FileResult> read = results_.Of(known.file);
      if (read && read->rows > 0 && known.state == FileState::kNew && !request_.force)
        contents.emplace_back(ContentHash(known.file->size, read->fingerprint), known.file);
    }
    if (ledger_) NoticeTwins(monitor_, *ledger_, Index(), std::move(contents));
  }

  void Report() {
    std::vector<std::string> changed;
    std::vector<std::string> moved;
    std::vector<std::string> linked;
    std::vector<std::string> replaced;
    std::vector<std::string> with_dropped_parts;
    std::vector<std::string> without_new_parts;
    std::vector<std::string> unsettled;
    FileNotes notes;
    std::vector<std::string> with_rejects;
    std::vector<Reject> corrupt;
    int64_t rejects = 0;
    bool has_longer_file = false;
    for (const KnownFile& known : known_) {
      const std::string& name = ListedPath(known);
      if (const std::optional<FileResult> read = results_.Of(known.file)) {
        if (request_.Replaces(known)) replaced.push_back(name);
        if (DropsOtherParts(request_, known)) with_dropped_parts.push_back(name);
        if (HadNoNewPart(known, *read) && read->notes.empty()) without_new_parts.push_back(name);
        notes.Add(name, read->notes, read->empty_rows);
        if (read->rejects > 0) with_rejects.push_back(name);
        rejects += read->rejects;
        if (known.growth && known.growth->end < known.file->size) result_.unsettled.insert(known.file->path);
      } else if (const auto left = left_out_.find(known.file); left != left_out_.end() && left->second) {
        corrupt.push_back({.path = name, .reason = *left->second});
        result_.passed_over.insert(known.file->path);
      } else if ((request_.Takes(known) && !PassesOver()) || known.state == FileState::kUnsettled) {
        if (batch_ == nullptr || !batch_->retries_soon) unsettled.push_back(name);
        result_.unsettled.insert(known.file->path);
      } else if (known.state == FileState::kMoved) {
        moved.push_back(name);
      } else if (known.state == FileState::kChanged || known.state == FileState::kLinked) {
        (known.state == FileState::kLinked ? linked : changed).push_back(name);
        has_longer_file |= known.state == FileState::kChanged && known.file->size > known.entry->size;
        result_.passed_over.insert(known.file->path);
      }
    }
    if (ledger_ && ledger_->notice()) monitor_.Notice(*ledger_->notice());
    NoticeFiles(monitor_, changed, ChangedFilesNotice(request_, has_longer_file));
    NoticeFiles(monitor_, linked, "Skipped, as they are hard links to files that load under other names");
    ReportTwins();
    NoticeFiles(monitor_, replaced,
                Format("Replaced {} earlier {}", result_.replaced_rows, result_.replaced_rows == 1 ? "row" : "rows"));
    NoticeFiles(monitor_, with_dropped_parts,
                "Also removed the rows of other sheets or members, which load again when their own statements run");
    NoticeFiles(monitor_, without_new_parts, "Skipped, as the chosen sheets or members were loaded before");
    NoticeFiles(monitor_, moved, "Skipped, as they were loaded before they were moved");
    NoticeFiles(monitor_, unsettled, "Left for the next run, as they are empty, still being written or gone");
    notes.Report(monitor_);
    if (tasks_) {
      for (const std::string& notice : tasks_->plan().notices) monitor_.Notice(notice);
    }
    NoticeFiles(monitor_, with_rejects,
                Format("Kept {} bad {} in load_rejects", rejects, rejects == 1 ? "record" : "records"));
    // The load has committed, and so has succeeded.
    const Status logged = ReportCorruptFiles(env_.storage, request_.shape.options.faults, corrupt, monitor_);
    if (!logged) monitor_.Notice(logged.error().ToString());
  }

  const PlanContext& context_;
  Env env_;
  Monitor& monitor_;
  Engine& engine_;
  const LoadRequest& request_;
  const LoadBatchPlan* batch_;
  std::optional<LoadIndex> own_index_;
  std::optional<int64_t> validate_rows_;
  std::vector<SourceFile> files_;

  SurveyDepth depth_ = SurveyDepth::kSample;
  LeftOutFiles left_out_;
  Metadata planned_for_;
  Schema schema_;
  // With what the work adds.
  Metadata evolved_;
  TableTarget target_;
  std::optional<TaskSet> tasks_;
  // Of other files, from the data files that a replacement rewrites.
  std::optional<NewFiles> kept_rows_;

  // Of the latest attempt.
  std::vector<KnownFile> known_;
  FileResults results_;
  std::set<const SourceFile*> corrections_;
  // Of the files whose `shown` has become the path of their earlier rows.
  std::map<const SourceFile*, std::string> listed_paths_;
  std::optional<Ledger> ledger_;
  LoadResult result_;
};

}  // namespace

Result<LoadResult> Load(const PlanContext& context, Engine& engine, const Snapshot& table, const LoadRequest& request,
                        const LoadBatchPlan* batch) {
  return Loader(context, engine, request, batch).Run(table);
}

FileKeys KeysOf(const Catalog& catalog) {
  return {[&](std::string_view path) { return path.substr(path.size() - catalog.KeyOf(path).size()); },
          [&](std::string_view key) { return catalog.PathOf(key); }};
}

std::string ChangedFilesNotice(const LoadRequest& request, bool has_longer_file) {
  std::string advice =
      request.is_folder_load ? "--on-change replace swaps their rows" : "'onChange' = 'replace' swaps their rows";
  if (request.shape.query) advice = "allowOverwrites loads them again";
  if (has_longer_file && request.on_change == OnChange::kSkip && CanGrow(request.shape.options))
    advice += Format(", and {} loads the lines that they have gained",
                     request.shape.query ? "onChange 'append'" : "'append'");
  return Format("Skipped, although changed since they were loaded ({})", advice);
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

Result<LoadPreview> Validate(const PlanContext& context, Engine& engine, const Snapshot& table,
                             const LoadRequest& request, int64_t rows) {
  return Loader(context, engine, request).Preview(table, rows);
}

}  // namespace lakeload
