#pragma once

#include "sources/http/cursor.h"
#include "sources/http/paging.h"

namespace lakeload {

/// The options of any table whose records are plain JSON.
inline constexpr std::string_view kRecordOptions =
    "parameters.<name> schema schemaHints rescuedDataColumn cursorColumn startValue lookBack primaryKeys";

struct RestResource {
  Url url;
  Paging paging;
  /// What a parameter is sent as, when the read starts at this cursor. Nothing leaves it out.
  Result<std::optional<std::string>> (*parameter_value)(const PlanContext&, const std::string& given,
                                                        const std::optional<CursorValue>& from) = nullptr;
};

Result<ApiTablePtr> OpenRestTable(RestResource resource, const ApiOptions& options, std::unique_ptr<ApiClient> client);

/// A stream if the options have a cursor, and else a snapshot.
Result<std::vector<SourceTable>> OneRestTable(const PlanContext& context, const Connection& connection,
                                              const TableSelection& selection, const ApiOptions& options);

}  // namespace lakeload
