#pragma once

#include <memory>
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
};

Result<ReadFilesCall> BindReadFilesCall(const PlanContext& context, const SqlSource& source, const Expr& call);

/// Takes `format` out of the options.
Result<std::optional<FileFormat>> TakeFormat(const SqlSource& source, std::vector<SqlOption>& options);
/// The files' names tell it, or else the first one's content.
Result<FileFormat> DetectFormat(Storage& storage, std::span<const SourceFile> files);

/// Takes `format` out of the options. Without it, it is detected.
Result<ListedFiles> ListFiles(const PlanContext& context, const SqlSource& source, const StringLiteral& path,
                              std::vector<SqlOption>& options);

/// Lists the files and settles their schema, whose last column is the hidden `_metadata`.
Result<BoundQuery> ScanFiles(const PlanContext& context, const SqlSource& source, const ReadFilesCall& call);

}  // namespace lakeload
