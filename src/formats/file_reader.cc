#include "formats/file_reader.h"

#include <algorithm>

#include "base/text.h"
#include "formats/json/reader.h"
#include "formats/readers.h"
#include "types/merge.h"
#include "types/text/inference.h"

namespace lakeload {

Schema SchemaOf(const std::vector<ReadColumn>& columns) {
  Schema schema;
  for (const ReadColumn& column : columns) schema.push_back({column.name, column.type});
  return schema;
}

size_t CountLeaves(const Schema& schema) {
  size_t count = 0;
  for (const Field& field : schema) count += field.type.IsNested() ? CountLeaves(field.type.children()) : 1;
  return count;
}

void ReadSummary::Note(std::string note) {
  if (!std::ranges::contains(notes, note)) notes.push_back(std::move(note));
}

std::string ReadRequest::MatchKey(std::string_view name) const {
  if (case_sensitive) return std::string(name);
  const std::string lower = ToLower(name);
  const auto alias = aliases.find(lower);
  return alias == aliases.end() ? lower : alias->second;
}

bool ReadRequest::IsExtra(std::string_view name) const {
  return unwanted &&
         std::ranges::none_of(*unwanted, [&](const std::string& other) { return EqualsIgnoreCase(name, other); });
}

TextRules RulesFor(Conversion conversion, const ReadRequest& request, const std::optional<DatetimePattern>& pattern) {
  TextRules rules = request.options.text;
  rules.conversion = conversion;
  if (request.numbers) {
    rules.is_style_from_file = rules.number_style == NumberStyle::kUnknown;
    rules.number_style = request.numbers->style;
    rules.takes_currency = request.numbers->keeps_to_one_currency == true;
  }
  if (!rules.IsCast()) return rules;
  return {.conversion = conversion, .zone = request.zone, .date_pattern = pattern, .timestamp_pattern = pattern};
}

ReadFault MisfitFault(Misfit misfit, std::string_view text, const DataType& type, const TextRules& rules) {
  ReadFault fault{
      .kind = rules.conversion == Conversion::kInferred ? ReadFault::Kind::kUnforeseen : ReadFault::Kind::kMisfit,
      .why = ExplainMisfit(misfit, text, type, rules),
      .misfit = misfit};
  if (rules.conversion == Conversion::kInferredEarlier) {
    TextEvidence evidence;
    evidence.Add(text, rules);
    const bool needs_an_option = misfit == Misfit::kNeedsNumberStyle || misfit == Misfit::kAmbiguousZone;
    const DataType shown = evidence.Type();
    // ALTER TABLE checks that DOUBLE holds each whole number that is there.
    const DataType both =
        type.IsIntegral() && shown.IsFloating() ? shown : MergeTypes(type, shown).value_or(TypeKind::kString);
    if (!needs_an_option && both != type) fault.mending_type = both;
  }
  if (rules.IsCast()) {
    fault.kind = ReadFault::Kind::kFailedCast;
    fault.error_class = rules.date_pattern ? "CANNOT_PARSE_TIMESTAMP" : "CAST_INVALID_INPUT";
  }
  AppendJsonString(text, fault.json);
  return fault;
}

Failure NewColumnFailure(const std::string& path, std::string_view column) {
  return Fail(kSchemaDrift,
              "{} has the column {}, which the first file lacks. Set the format option mergeSchema to 'true'.", path,
              QuoteName(column));
}

Failure TooManyColumnsFailure(const std::string& path) {
  return Fail("TOO_MANY_COLUMNS",
              "{} and the files beside it have over {} columns and fields, which is the limit. If names are data, give "
              "a schema with a MAP.",
              path, kMaxColumns);
}

Result<std::unique_ptr<FileReader>> FileReader::For(const ReadRequest& request) {
  switch (request.options.format) {
    case FileFormat::kCsv: return NewCsvReader(request);
    case FileFormat::kJson:
      return request.options.changes.is_debezium ? NewDebeziumReader(request) : NewJsonReader(request);
    case FileFormat::kXml: return NewXmlReader(request);
    case FileFormat::kExcel: return NewExcelReader(request);
    case FileFormat::kText: return NewTextReader(request);
    case FileFormat::kParquet: return NewParquetSourceReader(request);
    case FileFormat::kAvro: return NewAvroReader(request);
    case FileFormat::kOrc: return NewOrcReader(request);
    case FileFormat::kBinaryFile: return NewBinaryFileReader(request);
  }
  std::unreachable();
}

}  // namespace lakeload
