#pragma once

#include <optional>
#include <span>

#include "formats/source/discovery.h"

namespace lakeload {

/// The format that the files' names tell, or else the names of an archive's members, or else the content. Nothing if
/// no file shows one yet, as none is finished.
Result<std::optional<FileFormat>> DetectFormat(Env env, std::span<const SourceFile> files, const ReadOptions& options);

}  // namespace lakeload
