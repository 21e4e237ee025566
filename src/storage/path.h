#pragma once

#include <string>
#include <string_view>

namespace lakeload {

/// Whether the location is in a cloud.
bool IsUrl(std::string_view location);
std::string JoinPath(std::string_view folder, std::string_view relative);
std::string_view FileName(std::string_view path);
std::string_view ParentPath(std::string_view path);
/// Whether `path` is `folder` or lies below it.
bool IsWithin(std::string_view path, std::string_view folder);
/// `path` relative to a `folder` that it is within.
std::string_view RelativePath(std::string_view path, std::string_view folder);

}  // namespace lakeload
