#pragma once

#include <arrow/record_batch.h>

#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "formats/source/source_reader.h"
#include "memory_file.h"
#include "types/merge.h"

namespace lakeload {

/// Infers a file's columns and reads it, whole and from its middle. What was inferred must then fit.
inline void ReadAsInferred(std::string_view content, const ReadOptions& options) {
  MemoryFile file(content);
  ReadRequest request{.options = options, .rescues_extras = true};
  request.options.infer_types = true;
  request.options.faults.mode = ParserMode::kPermissive;
  SchemaEvidence evidence;
  if (!CheckReadOptions(options) || !(*FileReader::For(request))->Survey(file, {}, SurveyDepth::kWhole, evidence, {}))
    return;
  for (const Field& field : evidence.ToSchema(request.options).value_or(Schema())) {
    const DataType type = options.format == FileFormat::kJson ? field.type : VoidAsString(field.type);
    request.columns.push_back({field.name, type, ColumnOrigin::kContent, Conversion::kInferred});
  }
  request.columns.push_back({"rescued", TypeKind::kString, ColumnOrigin::kRescued});
  request.unwanted.emplace();
  const SourceFile source;
  SourceReader reader(request, [](const Reject&) { return Status(); });
  for (const int64_t begin : {int64_t{0}, std::ssize(content) / 2}) {
    if (!reader.Start(source, file, {.begin = begin})) continue;
    Result<BatchPtr> batch;
    while ((batch = reader.Next()) && *batch) {
      if (!(*batch)->ValidateFull().ok()) std::abort();
    }
    if (begin == 0 && !batch && batch.error().error_class == kSchemaDrift.name) std::abort();
  }
}

}  // namespace lakeload
