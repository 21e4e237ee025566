#include "sources/http/records.h"

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>

#include <algorithm>

#include "base/text.h"
#include "formats/source/source_reader.h"
#include "types/merge.h"

namespace lakeload {
namespace {

ReadRequest JsonRequest() {
  ReadRequest request{.has_final_types = true};
  request.options.format = FileFormat::kJson;
  request.options.infer_types = true;
  request.options.text.number_style = NumberStyle::kPlain;
  // One such record would stop a stream for good. Half of an emoji, as a cut text may end in, stays as its escape.
  request.options.json.any_escape = true;
  request.options.json.control_characters = true;
  return request;
}

bool StartsWith(const FieldPath& path, const Field& column) {
  return !path.empty() && EqualsIgnoreCase(path[0].name, column.name);
}

class RowReader final : public BatchStream {
 public:
  RowReader(ReadRequest request, const std::string& origin, std::shared_ptr<Spool> lines,
            std::shared_ptr<std::atomic<int64_t>> rescued)
      : request_(std::move(request)),
        lines_(std::move(lines)),
        rescued_(std::move(rescued)),
        reader_(request_, [](const Reject& reject) -> Status {
          const auto& [path, line, column, why, record] = reject;
          return Fail(kMalformedRecord, "Record {} of {}{}: {}", line, path,
                      column ? ", field " + QuoteName(*column) : "", why);
        }) {
    source_.shown = origin;
  }

  Status Start() { return reader_.Start(source_, *lines_, {}); }

  Result<BatchPtr> Next() override {
    BatchPtr batch = TRY(reader_.Next());
    if (batch && rescued_ && request_.rescues_extras)
      *rescued_ += batch->num_rows() - batch->columns().back()->null_count();
    return batch;
  }

 private:
  ReadRequest request_;
  SourceFile source_;
  std::shared_ptr<Spool> lines_;
  std::shared_ptr<std::atomic<int64_t>> rescued_;
  SourceReader reader_;
};

}  // namespace

Schema RecordLayout::ToSchema() const {
  Schema schema;
  for (const Field& column : columns) schema.push_back({column.name, column.type});
  for (const Field& column : inferred) {
    if (!FindField(columns, column.name)) schema.push_back(column);
  }
  if (rescued_column.empty()) return schema;
  std::string name = rescued_column;
  while (FindField(schema, name)) name += '_';
  schema.push_back({name, TypeKind::kString});
  return schema;
}

Status Records::Add(std::string_view record) {
  ++size_;
  if (FindInvalidUtf8(record)) return Fail(kInvalidEncoding, "Record {} is not in UTF-8, as JSON must be.", size_);
  TRY(lines_->Append(record));
  return lines_->Append("\n");
}

Status Records::Drop(const std::vector<bool>& drops) {
  if (!std::ranges::contains(drops, true)) return {};
  const std::shared_ptr<Spool> all = std::exchange(lines_, std::make_shared<Spool>());
  size_ -= std::ranges::count(drops, true);
  size_t record = 0;
  return all->EachBlock([&](std::string_view block) -> Status {
    while (!block.empty()) {
      const std::string_view part = block.substr(0, std::min(block.find('\n'), block.size() - 1) + 1);
      if (!drops[record]) TRY(lines_->Append(part));
      record += part.ends_with('\n') ? 1 : 0;
      block.remove_prefix(part.size());
    }
    return {};
  });
}

Status Records::Infer(RecordLayout& layout, const Monitor& monitor) const {
  if (!layout.infers || size_ == 0) return {};
  ReadRequest request = JsonRequest();
  for (const Field& given : layout.columns) {
    // The names below such a column are data.
    if (given.type.Is(TypeKind::kMap) || given.type.Is(TypeKind::kVariant))
      request.hints.maps.push_back({{given.name}, given.type.kind()});
  }
  SchemaEvidence evidence;
  TRY(TRY(FileReader::For(request))->Survey(*lines_, {}, SurveyDepth::kWhole, evidence, monitor));
  SchemaEvidence* cursor = &evidence;
  for (const PathStep& step : layout.cursor_field) cursor = &cursor->Column(step.name);
  if (cursor != &evidence) cursor->Declare(layout.cursor_type);
  Schema shown = TRY(evidence.ToSchema(request.options));
  std::erase_if(shown, [&](const Field& column) { return FindField(layout.columns, column.name).has_value(); });
  layout.inferred = VoidAsString(WithNewFields(DataType::Struct(layout.inferred), DataType::Struct(shown))).children();
  return {};
}

Result<StreamPtr> Records::Read(const RecordLayout& layout, const TimeZone& zone,
                                std::shared_ptr<std::atomic<int64_t>> rescued) const {
  if (size_ == 0) return StreamOf({});
  ReadRequest request = JsonRequest();
  request.options.text.zone = request.zone = zone;
  request.options.faults.mode = ParserMode::kDropMalformed;
  for (const Field& column : layout.ToSchema()) {
    const bool is_given = FindField(layout.columns, column.name) || StartsWith(layout.cursor_field, column);
    request.columns.push_back({.name = column.name,
                               .type = column.type,
                               .conversion = is_given ? Conversion::kExact : Conversion::kInferred});
  }
  if (!layout.rescued_column.empty()) {
    request.columns.back().origin = ColumnOrigin::kRescued;
    request.rescues_extras = true;
    request.unwanted.emplace();
  }
  auto reader = std::make_unique<RowReader>(std::move(request), origin_, lines_, std::move(rescued));
  TRY(reader->Start());
  return reader;
}

void AddMember(std::string& object, std::string_view name, std::string_view json) {
  if (!object.ends_with('{')) object += ',';
  AppendJsonString(name, object);
  object += ':';
  object += json;
}

}  // namespace lakeload
