#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sources/files/load.h"
#include "sql/ast.h"

// How a load of some members or sheets of a file goes together with earlier loads of others.

namespace lakeload {

/// The options that choose a file's parts, for LoaderInfo::selection.
std::string SelectionOf(std::span<const SqlOption> options);

/// For LoaderInfo::reading.
uint64_t ReadingOf(FileFormat format, std::span<const SqlOption> options);

/// For LoadRequest::recipe. Empty if the statement may say something of its own sheet, as `'Q1' AS quarter` does.
std::string RecipeOf(const CopyIntoStatement& statement);

/// Tells the readers which parts of the file to pass over, and which to add. True if that differs from before.
bool PlanParts(const LoadRequest& request, const KnownFile& known, SourceFile& file);

/// Whether replacing the file takes out the rows of parts that another statement chose, and does not load them again.
bool DropsOtherParts(const LoadRequest& request, const KnownFile& known);

/// LedgerEntry::parts, after a load has read these. `read` is nothing for a file without parts.
std::string PartsAfterLoad(const LoadRequest& request, const KnownFile& known,
                           const std::optional<std::vector<FilePart>>& read);

}  // namespace lakeload
