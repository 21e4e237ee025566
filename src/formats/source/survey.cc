#include "formats/source/survey.h"

#include <algorithm>

#include "base/text.h"
#include "base/threads.h"
#include "formats/container/container_reader.h"
#include "formats/source/settled_file.h"
#include "types/merge.h"

namespace lakeload {
namespace {

struct Surveyed {
  Status status;
  SchemaEvidence evidence;
  // Of the first and the last slice.
  ReadSummary first;
  ReadSummary last;
};

class Surveyor {
 public:
  Surveyor(Env env, const ReadRequest& request, const Monitor& monitor)
      : env_(env), request_(request), monitor_(monitor) {}

  // Goes through the slices in turn, until `most` of them have shown columns.
  [[nodiscard]] Surveyed InTurn(const Task& task, SurveyDepth depth, size_t most = SIZE_MAX) const {
    Surveyed all;
    all.status = [&] -> Status {
      const std::unique_ptr<FileReader> reader = TRY(FileReader::For(request_));
      SliceOpener files(env_, task, request_.options.listing);
      const bool reads_all = most == SIZE_MAX;
      for (const Slice& slice : task) {
        TRY(monitor_.CheckCancelled());
        const std::unique_ptr<InputFile> input =
            TRY(reads_all ? files.Next() : OpenIfSettled(env_, *slice.file, request_.options.listing));
        all.last = {};
        if (!input) continue;
        SchemaEvidence evidence;
        const auto survey_part = [&](const PartCursor& part, SchemaEvidence& own) {
          const Status surveyed = reader->Survey(part.file(), part.range(), depth, own, monitor_);
          all.last = reader->summary();
          return surveyed;
        };
        const Status surveyed = SurveyParts(request_, *slice.file, *input, slice.range, depth, evidence, survey_part);
        if (&slice == task.data()) all.first = all.last;
        if (TRY(input->HasChanged()) ||
            (!surveyed && request_.options.faults.SkipsCorruptFiles() && IsCorruptFile(surveyed.error())))
          continue;
        TRY(Status(surveyed));
        all.evidence.Merge(evidence);
        if (!evidence.empty() && --most == 0) break;
      }
      return {};
    }();
    return all;
  }

  // Also settles where each task starts.
  Result<SchemaEvidence> All(std::vector<Task>& tasks) const {
    std::vector<Surveyed> results(tasks.size());
    ParallelFor(tasks.size(), [&](size_t i) { results[i] = InTurn(tasks[i], SurveyDepth::kWhole); });
    SchemaEvidence all;
    for (size_t i = 0; i < tasks.size(); ++i) {
      if (ByteRange& range = tasks[i].front().range; range.begin > 0) {
        range.first_record = results[i - 1].last.next_record;
        if (!StartedAt(results[i].first, !results[i].status, *range.first_record))
          results[i] = InTurn(tasks[i], SurveyDepth::kWhole);
      }
      TRY(Status(results[i].status));
      all.Merge(results[i].evidence);
    }
    return all;
  }

  [[nodiscard]] Result<SchemaEvidence> First(std::span<const SourceFile* const> files, size_t count,
                                             SurveyDepth depth) const {
    Task task;
    for (const SourceFile* file : files) task.push_back({file});
    Surveyed result = InTurn(task, depth, count);
    TRY(Status(result.status));
    return std::move(result.evidence);
  }

 private:
  Env env_;
  const ReadRequest& request_;
  const Monitor& monitor_;
};

}  // namespace

Result<SourceSchema> SurveyFiles(Env env, std::span<const SourceFile* const> files, const ReadRequest& request,
                                 SurveyDepth depth, const Monitor& monitor) {
  constexpr size_t kSampleFiles = 8;
  const ReadOptions& options = request.options;
  const bool is_typed = HasOwnTypes(options.format);
  const bool reads_records = RecordsNameFields(options.format) || (options.infer_types && !is_typed);
  const Surveyor surveyor(env, request, monitor);
  SourceSchema schema{.depth = depth};
  SchemaEvidence evidence;
  if (depth == SurveyDepth::kWhole) {
    std::vector<Task> tasks = PlanTasks(files, WorkerCount(), reads_records && !options.faults.SkipsCorruptFiles());
    evidence = TRY(surveyor.All(tasks));
    if (reads_records) schema.tasks = std::move(tasks);
  } else {
    evidence = TRY(surveyor.First(files, reads_records && options.merge_schema ? kSampleFiles : 1, depth));
  }
  schema.has_broken_record = evidence.has_broken_record;
  Schema fields = TRY(evidence.ToSchema(options));
  if (CountLeaves(fields) > kMaxColumns) return TooManyColumnsFailure(files[0]->path);
  if (depth == SurveyDepth::kWhole && !options.merge_schema) {
    const Schema first = TRY(TRY(surveyor.First(files, 1, depth)).ToSchema(options));
    std::erase_if(fields, [&](const Field& field) { return !FindField(first, field.name); });
  }
  for (Field& field : fields) {
    if (options.format != FileFormat::kJson && depth == SurveyDepth::kWhole) field.type = VoidAsString(field.type);
    const bool is_text = !options.infer_types && !(options.format == FileFormat::kXml && field.type.IsNested());
    if (!is_typed && is_text) field.type = TypeKind::kString;
    schema.columns.push_back({.name = std::move(field.name), .type = field.type, .conversion = Conversion::kInferred});
  }
  return schema;
}

Status AddFolderColumns(std::span<const SourceFile* const> files, const ReadOptions& options,
                        std::vector<ReadColumn>& columns) {
  const std::optional<std::vector<std::string>>& chosen = options.schema.folder_columns;
  SchemaEvidence folders;
  for (const std::string& name : chosen.value_or(std::vector<std::string>())) folders.Column(name);
  for (const SourceFile* file : files) {
    for (const auto& [name, value] : file->folder_values) {
      const auto is_this = [&](const std::string& other) { return EqualsIgnoreCase(name, other); };
      if (!chosen || std::ranges::any_of(*chosen, is_this))
        folders.Column(name).text.Add(value.value_or(""), options.text);
    }
  }
  for (const Field& field : TRY(folders.ToSchema({.infer_types = true}))) {
    const size_t slot = FindField(SchemaOf(columns), field.name).value_or(columns.size());
    if (slot == columns.size()) {
      columns.push_back({.name = field.name,
                         .type = field.type.Is(TypeKind::kNull) ? TypeKind::kString : field.type,
                         .conversion = Conversion::kInferred});
    } else if (columns[slot].conversion == Conversion::kInferred) {
      columns[slot].type = MergeTypes(columns[slot].type, field.type).value_or(field.type);
    }
    columns[slot].origin = ColumnOrigin::kFolder;
  }
  return {};
}

}  // namespace lakeload
