#pragma once

#include <string>
#include <vector>

#include "commands/context.h"

namespace lakeload {

/// What CREATE TABLE ... USING said of a table over a folder of files.
struct FileTable {
  /// In lower case.
  std::string format;
  std::string path;
  /// With `schema` for its columns, if they were listed.
  std::vector<SqlOption> options;
};

/// From the call of read_files that the catalog keeps for it.
Result<FileTable> FileTableOf(const ViewDefinition& view);

/// read_files finds listed columns by the names in a CSV file's header, and Spark by their places. Where the header has
/// other names, this makes the call go by places too, so that the columns are not NULL.
Status FitToHeader(const CommandContext& context, ViewDefinition& view);

}  // namespace lakeload
