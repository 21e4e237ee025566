#include "sources/files/file_batch.h"

#include <algorithm>

#include "base/text.h"
#include "delta/schema/schema_json.h"
#include "flow/revision.h"
#include "flow/schema_evolution.h"
#include "formats/source/bad_records.h"
#include "formats/source/file_notes.h"
#include "ledger/path_column.h"
#include "query/table_target.h"
#include "sources/files/executors/executor_pool.h"
#include "sources/files/file_parts.h"
#include "sources/files/load.h"
#include "sources/files/load_record.h"
#include "sources/files/planning/source_schema.h"
#include "sources/files/recognition.h"

namespace lakeload {
namespace {

// Whether other files, or other records, could have given a schema under which the error would not be.
bool IsDueToTheSample(const Error& error, const ReadOptions& options) {
  return error.kind == ErrorKind::kSchemaDrift || error.kind == ErrorKind::kUnresolvedColumn ||
         (error.kind == ErrorKind::kTypeMismatch && options.infer_types);
}

std::string ChangedFilesNotice(const LoadRequest& request, bool has_longer_file) {
  std::string advice =
      request.is_folder_load ? "--on-change replace swaps their rows" : "'onChange' = 'replace' swaps their rows";
  if (request.shape.query) advice = "onChange 'replace' swaps their rows, allowOverwrites loads them again";
  if (has_longer_file && request.on_change == OnChange::kSkip && CanGrow(request.shape.options))
    advice += Format(", and {} loads the lines that they have gained",
                     request.shape.query ? "onChange 'append'" : "'append'");
  return Format("Skipped, although changed since they were loaded ({})", advice);
}

}  // namespace

Status FileBatch::List(const Snapshot& table) {
  SourceSelection selection = request_.selection;
  // Most files of a large folder are loaded already, and then take no memory.
  if (!request_.force && !request_.ReplacesChanged() && selection.files.empty()) {
    const std::string root(request_.keys.key_of(selection.root));
    index_ = &own_index_.emplace(request_.loader, root.substr(0, root.find_first_of("*?[{")));
    TRY(index_->CatchUp(TRY(Ledger::Open(table))));
    selection.is_wanted = [&](const FileInfo& file, std::string_view) {
      return !index_->LoadedAt(request_.keys.key_of(file.path), file);
    };
  }
  files_ = TRY(Discover(planning_.env.storage, selection, request_.shape.options, monitor_));
  return {};
}

Status FileBatch::RecognizeFiles(const Ledger& ledger) {
  const int64_t generation = own_index_ ? own_index_->generation() : 0;
  if (index_ != nullptr) TRY(index_->CatchUp(ledger));
  std::map<const SourceFile*, std::string> earlier_paths;
  for (auto& [file, listed] : std::exchange(listed_paths_, {}))
    earlier_paths[file] = std::exchange(Own(file).shown, listed);
  if (own_index_ && generation != own_index_->generation()) {
    // A RESTORE has undone files that the listing left out.
    tasks_.reset();
    left_out_.clear();
    TRY(List(ledger.table()));
  }
  known_.clear();
  known_ = TRY(Recognize(planning_.env, ledger, files_, request_, index_));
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

const std::string& FileBatch::ListedPath(const KnownFile& known) const {
  const auto listed = listed_paths_.find(known.file);
  return listed == listed_paths_.end() ? known.file->shown : listed->second;
}

// Makes the tasks hold what this version of the table lacks. Whatever is still good of earlier attempts is kept.
Status FileBatch::CatchUp(const BatchTarget& target) {
  TRY(RecognizeFiles(ledger_.emplace(target.ledger)));
  if (target.metadata != planned_for_) tasks_.reset();
  planned_for_ = target.metadata;
  schema_ = TRY(SchemaFromJson(planned_for_.schema_json));
  TRY(WriteRows(target));
  results_ = tasks_ ? tasks_->Results() : FileResults();
  return {};
}

// Plans from a sample, which is nearly always enough, and starts again from all the files where it was not.
Status FileBatch::WriteRows(const BatchTarget& target) {
  while (true) {
    std::vector<const SourceFile*> pending;
    pending.reserve(known_.size());
    for (const KnownFile& known : known_) {
      if (IsDue(known) && !left_out_.contains(known.file)) pending.push_back(known.file);
    }
    if (pending.empty()) {
      tasks_.reset();
      return {};
    }
    const Status written = (tasks_ ? Status() : Plan(target, pending)).and_then([&] {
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

Status FileBatch::Plan(const BatchTarget& target, std::span<const SourceFile* const> pending) {
  const LoadShape& shape = request_.shape;
  Engine& engine = context_.engine;
  const Transaction& transaction = target.transaction;
  const ReadRequest survey = TRY(SurveyRequest(planning_, shape, schema_));
  SourceSchema source =
      TRY(stream_.schema != nullptr ? stream_.schema->ForBatch(pending, survey, depth_)
                                    : FindSourceSchema(planning_.env, pending, survey, depth_, monitor_));
  LoadPlan plan = TRY(PlanLoad(planning_, shape, schema_, source));
  if (shape.query && request_.ReplacesChanged()) {
    if (const std::string_view obstacle = ObstacleToRetraction(context_.flow, planning_); !obstacle.empty()) {
      return Fail(
          "COPY_INTO_CANNOT_REPLACE",
          "This stream cannot take onChange 'replace', as {}. Load the files into a table, and stream from that.",
          obstacle);
    }
    if (plan.path_column.empty()) return NoPathColumnFailure("this query fills none");
  }
  evolved_ =
      TRY(EvolvedMetadata(planned_for_, plan.schema, target.partition_by, shape.widens_types, planning_.env.clock));
  TableTarget table = TRY(MakeTarget(planning_, engine, transaction.location(), evolved_, /*with_expectations=*/true));
  TaskContext tasks{planning_.env, engine, std::move(plan), std::move(table), validate_rows_};
  std::optional<PlanInputs> shipped;
  if (engine.executor_pool() != nullptr && !validate_rows_) {
    source.tasks.clear();
    shipped = {shape,
               planning_.session,
               schema_,
               std::move(source),
               transaction.location(),
               evolved_,
               ViewsNamedIn(shape, planning_.resolver)};
    if (!engine.executor_pool()->Takes(*shipped, tasks, monitor_)) shipped.reset();
  }
  tasks_.emplace(std::move(tasks), std::move(shipped), transaction, monitor_);
  return {};
}

// A file that was moved or touched gets one too, so that the next run knows it without reading it.
bool FileBatch::GetsEntry(const KnownFile& known) const {
  const bool is_repeat = (known.HasMoved() || known.state == FileState::kTouched) && !request_.Takes(known);
  return is_repeat || (stream_.only_marks && known.state == FileState::kNew) || results_.Of(known.file);
}

LedgerEntry FileBatch::EntryOf(const KnownFile& known, const std::string& path_column) const {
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

Result<std::optional<BatchOutput>> FileBatch::Write(const BatchTarget& target) {
  PlanContext::Shared& query = *planning_.shared;
  const Status caught_up = CatchUp(query.may_keep_state ? target.ForStaging() : target);
  // Only binding shows that a stream's query keeps state. Its rows are then written for staging.
  if (query.stateful && !std::exchange(query.may_keep_state, true)) return Write(target);
  TRY(auto(caught_up));
  BatchOutput output{.metadata = target.metadata};
  std::vector<const KnownFile*> recorded;
  std::vector<const KnownFile*> replaced;
  recorded.reserve(known_.size());
  for (const KnownFile& known : known_) {
    const std::optional<FileResult> read = results_.Of(known.file);
    if (read || GetsEntry(known)) recorded.push_back(&known);
    if (!read) continue;
    if (request_.Replaces(known)) replaced.push_back(&known);
    output.progress.files += HadNoNewPart(known, *read) ? 0 : 1;
    output.progress.input_rows += read->rows + read->rejects;
  }
  if (recorded.empty() && !context_.flow.starts_over && !stream_.only_marks) return std::nullopt;
  if (stream_.schema != nullptr && !TRY(stream_.schema->Confirm())) {
    tasks_.reset();
    depth_ = SurveyDepth::kSample;
    return Write(target);
  }

  const std::string path_column =
      request_.shape.query && tasks_ ? tasks_->plan().path_column : PathColumnOf(request_.shape, schema_);
  output.entries = TRY(StageEntries(target.ledger, std::move(recorded), request_.loader.source,
                                    [&](const KnownFile& known) { return EntryOf(known, path_column); }));
  if (!path_column.empty() && !request_.shape.query) RememberPathColumn(path_column, output.entries);
  output.is_counted = output.progress.files > 0;
  output.metrics = {{"numInputFiles", std::to_string(output.progress.files)},
                    {"numSkippedCorruptFiles", std::to_string(CountCorruptFiles())}};
  if (!tasks_) return output;
  output.metadata = TRY(tasks_->target().WithIdentitiesUsed(evolved_));
  output.given = tasks_->plan().given;
  output.stateful = query.stateful;
  output.written = tasks_->Output(/*of_corrections=*/false);
  if (!replaced.empty()) {
    output.retraction =
        TRY(PlanRetraction(planning_, target.ledger, replaced, known_, path_column, context_.flow.shares_table));
    output.retraction->appended_files = std::ssize(output.written.files);
  }
  output.written.Add(tasks_->Output(/*of_corrections=*/true));
  return output;
}

Result<LoadPreview> FileBatch::Preview(const BatchTarget& target) {
  TRY(CatchUp(target));
  if (tasks_) return LoadPreview{tasks_->plan().schema, tasks_->Preview()};
  monitor_.Notice("There is no new file to validate.");
  return LoadPreview{schema_};
}

int64_t FileBatch::CountCorruptFiles() const {
  return std::ranges::count_if(left_out_, [](const auto& file) { return file.second.has_value(); });
}

void FileBatch::ReportTwins() {
  std::vector<std::pair<uint64_t, const SourceFile*>> contents;
  contents.reserve(known_.size());
  for (const KnownFile& known : known_) {
    const std::optional<FileResult> read = results_.Of(known.file);
    if (read && read->rows > 0 && known.state == FileState::kNew && !request_.force)
      contents.emplace_back(ContentHash(known.file->size, read->fingerprint), known.file);
  }
  if (ledger_) NoticeTwins(monitor_, *ledger_, index_, std::move(contents));
}

FileOutcomes FileBatch::Report(const BatchResult& result) {
  FileOutcomes outcomes;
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
  bool has_longer_file = false;
  for (const KnownFile& known : known_) {
    const std::string& name = ListedPath(known);
    if (known.HasMoved() && GetsEntry(known)) outcomes.freed.insert(request_.keys.path_of(known.entry->key));
    if (const std::optional<FileResult> read = results_.Of(known.file)) {
      if (request_.Replaces(known)) replaced.push_back(name);
      if (DropsOtherParts(request_, known)) with_dropped_parts.push_back(name);
      if (HadNoNewPart(known, *read) && read->notes.empty()) without_new_parts.push_back(name);
      notes.Add(name, read->notes, read->empty_rows);
      if (read->rejects > 0) with_rejects.push_back(name);
      if (known.growth && known.growth->end < known.file->size) outcomes.unsettled.insert(known.file->path);
    } else if (const auto left = left_out_.find(known.file); left != left_out_.end() && left->second) {
      corrupt.push_back({.path = name, .reason = *left->second});
      outcomes.passed_over.insert(known.file->path);
    } else if (IsDue(known) || known.state == FileState::kUnsettled) {
      if (!stream_.retries_soon) unsettled.push_back(name);
      outcomes.unsettled.insert(known.file->path);
    } else if (known.state == FileState::kMoved) {
      moved.push_back(name);
    } else if (known.state == FileState::kChanged || known.state == FileState::kLinked) {
      (known.state == FileState::kLinked ? linked : changed).push_back(name);
      has_longer_file |= known.state == FileState::kChanged && known.file->size > known.entry->size;
      outcomes.passed_over.insert(known.file->path);
    }
  }
  if (ledger_ && ledger_->notice()) monitor_.Notice(*ledger_->notice());
  NoticeFiles(monitor_, changed, ChangedFilesNotice(request_, has_longer_file));
  NoticeFiles(monitor_, linked, "Skipped, as they are hard links to files that load under other names");
  ReportTwins();
  NoticeFiles(monitor_, replaced,
              Format("Replaced {} earlier {}", result.deleted_rows, result.deleted_rows == 1 ? "row" : "rows"));
  NoticeFiles(monitor_, with_dropped_parts,
              "Also removed the rows of other sheets or members, which load again when their own statements run");
  NoticeFiles(monitor_, without_new_parts, "Skipped, as the chosen sheets or members were loaded before");
  NoticeFiles(monitor_, moved, "Skipped, as they were loaded before they were moved");
  NoticeFiles(monitor_, unsettled, "Left for the next run, as they are empty, still being written or gone");
  notes.Report(monitor_);
  if (tasks_) {
    for (const std::string& notice : tasks_->plan().notices) monitor_.Notice(notice);
  }
  if (with_rejects.empty()) with_rejects = {request_.selection.shown_root};
  NoticeRejects(monitor_, result.progress.rejected_rows, std::move(with_rejects));
  // The load has committed, and so has succeeded.
  const Status logged = ReportCorruptFiles(planning_.env.storage, request_.shape.options.faults, corrupt, monitor_);
  if (!logged) monitor_.Notice(logged.error().ToString());
  return outcomes;
}

}  // namespace lakeload
