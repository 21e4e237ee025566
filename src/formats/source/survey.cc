#include "formats/source/survey.h"

#include <algorithm>

#include "base/text.h"
#include "base/threads.h"
#include "formats/container/container_reader.h"
#include "formats/names.h"
#include "formats/source/inference_remarks.h"
#include "formats/source/settled_file.h"
#include "types/merge.h"

namespace lakeload {
namespace {

struct Surveyed {
  Status status;
  SchemaEvidence evidence;
  std::map<std::string, std::string> aliases;
  // Of the first and the last slice.
  ReadSummary first;
  ReadSummary last;
};

std::vector<std::string> NamesIn(SchemaEvidence& evidence) {
  std::vector<std::string> names;
  for (const SchemaEvidence& column : evidence.columns()) names.push_back(column.name());
  return names;
}

// The first file's columns are known to all after it.
void LearnColumns(SchemaEvidence& evidence, HeaderHints& hints) {
  if (hints.columns.empty()) hints.columns = NamesIn(evidence);
}

class Surveyor {
 public:
  Surveyor(Env env, ReadRequest request, const Monitor& monitor)
      : env_(env), request_(std::move(request)), monitor_(monitor) {}

  // Goes through the slices in turn, until `most` of them have shown columns.
  [[nodiscard]] Surveyed InTurn(const Task& task, SurveyDepth depth, size_t most = SIZE_MAX) const {
    Surveyed all;
    all.status = [&] -> Status {
      ReadRequest request = request_;
      const std::unique_ptr<FileReader> reader = TRY(FileReader::For(request));
      SliceOpener files(env_, task, request_.options.listing);
      const bool reads_all = most == SIZE_MAX;
      for (const Slice& slice : task) {
        TRY(monitor_.CheckCancelled());
        const std::unique_ptr<InputFile> input =
            TRY(reads_all ? files.Next() : OpenIfSettled(env_, *slice.file, request_.options.listing));
        all.last = {};
        if (!input) continue;
        SchemaEvidence evidence;
        const auto survey_part = [&](const PartCursor& part, SchemaEvidence& own) -> Status {
          const Status surveyed = reader->Survey(part.file(), part.range(), depth, own, monitor_);
          all.last = reader->summary();
          TRY(Status(surveyed));
          TRY(SurveyWithStyle(request, part.file(), part.range(), depth, own));
          own.ForEach([&](SchemaEvidence& field) {
            if (field.place.empty()) field.place = part.source().shown;
          });
          MatchNames(request, own, all.aliases);
          LearnColumns(own, request.hints);
          return {};
        };
        const Status surveyed = SurveyParts(request, *slice.file, *input, slice.range, depth, evidence, survey_part);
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
  Result<Surveyed> All(std::vector<Task>& tasks) {
    if (tasks.size() > 1 && request_.hints.columns.empty()) {
      Task whole_files;
      for (const Slice& slice : tasks[0]) whole_files.push_back({slice.file});
      Surveyed first = InTurn(whole_files, SurveyDepth::kSample, 1);
      LearnColumns(first.evidence, request_.hints);
    }
    std::vector<Surveyed> results(tasks.size());
    ParallelFor(tasks.size(), [&](size_t i) { results[i] = InTurn(tasks[i], SurveyDepth::kWhole); });
    Surveyed all;
    for (size_t i = 0; i < tasks.size(); ++i) {
      if (ByteRange& range = tasks[i].front().range; range.begin > 0) {
        range.first_record = results[i - 1].last.next_record;
        if (!StartedAt(results[i].first, !results[i].status, *range.first_record))
          results[i] = InTurn(tasks[i], SurveyDepth::kWhole);
      }
      TRY(Status(results[i].status));
      all.evidence.Merge(results[i].evidence);
      all.aliases.merge(results[i].aliases);
    }
    return all;
  }

  [[nodiscard]] Result<Surveyed> First(std::span<const SourceFile* const> files, size_t count,
                                       SurveyDepth depth) const {
    Task task;
    for (const SourceFile* file : files) task.push_back({file});
    Surveyed result = InTurn(task, depth, count);
    TRY(Status(result.status));
    return result;
  }

 private:
  // Surveys the file again where its numbers depend on a style, and it shows one.
  Status SurveyWithStyle(const ReadRequest& request, InputFile& file, const ByteRange& range, SurveyDepth depth,
                         SchemaEvidence& evidence) const {
    bool needs_style = false;
    evidence.ForEach([&](const SchemaEvidence& field) { needs_style |= field.text.NeedsNumberStyle(); });
    if (!needs_style || !request.options.infer_types) return {};
    const NumberStyle style = TRY(SettleNumbers(request, file, /*checks_currencies=*/false)).style;
    // A separator is too little to go by where no type says that fractions are expected.
    if (style == NumberStyle::kUnknown || (style == NumberStyle::kLikelyPoint && IsFlat(request.options.format)))
      return {};
    ReadRequest styled = request;
    styled.options.text.number_style = style;
    styled.options.text.is_style_from_file = true;
    evidence = {};
    return TRY(FileReader::For(styled))->Survey(file, range, depth, evidence, monitor_);
  }

  // The readers of CSV and of sheets do this themselves, as they also read files that no survey has seen.
  static void MatchNames(const ReadRequest& request, SchemaEvidence& evidence,
                         std::map<std::string, std::string>& aliases) {
    if (IsFlat(request.options.format)) return;
    const std::vector<std::string> names = NamesIn(evidence);
    for (const auto& [own, known] : MatchLoosely(names, request.hints.columns)) {
      aliases.emplace(ToLower(names[own]), ToLower(request.hints.columns[known]));
      evidence.Rename(names[own], request.hints.columns[known]);
    }
  }

  Env env_;
  ReadRequest request_;
  const Monitor& monitor_;
};

}  // namespace

Result<SourceSchema> SurveyFiles(Env env, std::span<const SourceFile* const> files, const ReadRequest& request,
                                 SurveyDepth depth, const Monitor& monitor) {
  constexpr size_t kSampleFiles = 8;
  const ReadOptions& options = request.options;
  const bool is_typed = HasOwnTypes(options.format) || options.changes.is_debezium;
  const bool reads_records = RecordsNameFields(options.format) || (options.infer_types && !is_typed);
  Surveyor surveyor(env, request, monitor);
  SourceSchema schema{.depth = depth};
  Surveyed all;
  if (depth == SurveyDepth::kWhole) {
    std::vector<Task> tasks = PlanTasks(files, WorkerCount(), reads_records && !options.faults.SkipsCorruptFiles());
    all = TRY(surveyor.All(tasks));
    if (reads_records) schema.tasks = std::move(tasks);
  } else {
    all = TRY(surveyor.First(files, reads_records && options.merge_schema ? kSampleFiles : 1, depth));
  }
  SchemaEvidence& evidence = all.evidence;
  schema.has_broken_record = evidence.has_broken_record;
  Schema fields = TRY(evidence.ToSchema(options));
  if (CountLeaves(fields) > kMaxColumns) return TooManyColumnsFailure(files[0]->shown);
  if (depth == SurveyDepth::kWhole && !options.merge_schema) {
    const Schema first = TRY(TRY(surveyor.First(files, 1, depth)).evidence.ToSchema(options));
    std::erase_if(fields, [&](const Field& field) { return !FindField(first, field.name); });
  }
  for (Field& field : fields) {
    if (options.format != FileFormat::kJson && depth == SurveyDepth::kWhole) field.type = VoidAsString(field.type);
    const bool is_text = !options.infer_types && !(options.format == FileFormat::kXml && field.type.IsNested());
    if (!is_typed && is_text) field.type = TypeKind::kString;
    ReadColumn& column =
        schema.columns.emplace_back(field.name, field.type, ColumnOrigin::kContent, Conversion::kInferred);
    if (options.infer_types && !is_typed) column.remarks = RemarksOn(evidence.Column(field.name), options);
    // A file that has both spellings has shown them to be two columns.
    all.aliases.erase(ToLower(field.name));
  }
  schema.aliases = std::move(all.aliases);
  return schema;
}

Status AddFolderColumns(std::span<const SourceFile* const> files, const ReadOptions& options,
                        std::vector<ReadColumn>& columns) {
  const std::optional<std::vector<std::string>>& chosen = options.schema.folder_columns;
  SchemaEvidence folders;
  TextRules rules = options.text;
  if (rules.number_style == NumberStyle::kUnknown) rules.number_style = NumberStyle::kLikelyPoint;
  for (const std::string& name : chosen.value_or(std::vector<std::string>())) folders.Column(name);
  for (const SourceFile* file : files) {
    for (const auto& [name, value] : file->folder_values) {
      const auto is_this = [&](const std::string& other) { return EqualsIgnoreCase(name, other); };
      if (!chosen || std::ranges::any_of(*chosen, is_this)) folders.Column(name).text.Add(value.value_or(""), rules);
    }
  }
  for (const Field& field : TRY(folders.ToSchema({.infer_types = true}))) {
    const size_t slot = FindField(SchemaOf(columns), field.name).value_or(columns.size());
    if (slot == columns.size()) {
      columns.push_back({.name = field.name,
                         .type = field.type.Is(TypeKind::kNull) ? TypeKind::kString : field.type,
                         .conversion = Conversion::kInferred});
    } else if (columns[slot].conversion == Conversion::kInferred) {
      columns[slot].type = MergeTypes(columns[slot].type, field.type).value_or(columns[slot].type);
    }
    columns[slot].origin = ColumnOrigin::kFolder;
  }
  return {};
}

}  // namespace lakeload
