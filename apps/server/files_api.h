#pragma once

#include "api.h"
#include "records.h"

namespace lakeload {

inline constexpr std::string_view kFilesPath = "/api/2.0/fs/files/";
inline constexpr std::string_view kDirectoriesPath = "/api/2.0/fs/directories/";

/// Databricks' Files API, for a path that starts with one of the two above.
Result<HttpReply> AnswerFilesRequest(const HttpRequest& request, const SessionOptions& caller, Records& records);

}  // namespace lakeload
