#pragma once

#include <vector>

#include "formats/source/discovery.h"
#include "plan/binder.h"
#include "sql/ast.h"

namespace lakeload {

struct ReadFilesCall {
  StringLiteral path;
  std::vector<SqlOption> options;
};

struct ListedFiles {
  std::vector<SourceFile> files;
  FileFormat format = FileFormat::kCsv;
  /// Neither an option nor a name has told the format.
  bool is_from_content = false;
};

Result<ReadFilesCall> BindReadFilesCall(const PlanContext& context, const SqlSource& source, const Expr& call);

/// Takes `format` out of the options.
Result<std::optional<FileFormat>> TakeFormat(const SqlSource& source, std::vector<SqlOption>& options);

/// Takes `format` out of the options. Without it, it is detected. `excluded` are further folders to pass over.
Result<ListedFiles> ListFiles(const PlanContext& context, const SqlSource& source, const StringLiteral& path,
                              std::vector<SqlOption>& options, std::span<const std::string> excluded = {});

/// Lists the files and settles their schema, whose last column is the hidden `_metadata`.
Result<BoundQuery> ScanFiles(const PlanContext& context, const SqlSource& source, const ReadFilesCall& call);

}  // namespace lakeload
