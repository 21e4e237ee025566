#pragma once

#include <span>

#include "formats/source/survey.h"
#include "plan/binder.h"
#include "sql/ast.h"

// What COPY INTO and read_files share in planning a read.

namespace lakeload {

/// Applies a statement's format options to `defaults`.
Result<ReadOptions> BindReadOptions(const PlanContext& context, const SqlSource& source, SourceSpan span,
                                    ReadOptions defaults, std::span<const SqlOption> options);

/// The canonical folders that no listing enters, besides the target table's.
std::vector<std::string> ExcludedFolders(const PlanContext& context, const ReadOptions& options);

/// A request without columns. `names` are those that the statement expects, in any order and letter case.
Result<ReadRequest> SurveyRequest(const ReadOptions& options, const TimeZone& zone, std::vector<std::string> names);

/// All that a statement can select from some files, but `_metadata`: the given schema, or what the files and the hints
/// show; then the folders' columns, the corrupt record and the rescued data. Empty if the files hold nothing.
Result<SourceSchema> FindSourceSchema(Env env, std::span<const SourceFile* const> files, const ReadRequest& request,
                                      SurveyDepth depth, const Monitor& monitor);

/// For columns whose inferred types are used: fails if one is in doubt, and returns the notices of the others.
Result<std::vector<std::string>> CheckInferredColumns(std::span<const ReadColumn> columns);

/// Has files' headers found by, and matched with, the columns that a stream has so far.
void ExpectColumns(std::vector<std::string> columns, HeaderHints& hints);

/// Adds to `hints.maps` those in a column or field of this type.
void NoteMaps(const DataType& type, std::vector<std::string> path, HeaderHints& hints);

/// The last steps of FindSourceSchema.
Status AddHintedAndSpecialColumns(const ReadRequest& request, SourceSchema& schema);

/// `_metadata`, or one of its fields.
ReadColumn MetadataColumn(const Field* field = nullptr);

/// The request for only these of its columns, which come first. Others follow where leaving them out would change
/// those.
ReadRequest Narrowed(const ReadRequest& request, std::span<const size_t> columns);

}  // namespace lakeload
