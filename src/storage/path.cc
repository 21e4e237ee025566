#include "storage/path.h"

namespace lakeload {

bool IsUrl(std::string_view location) {
  const size_t slash = location.find('/');
  return slash > 0 && slash != std::string_view::npos && location.substr(slash - 1).starts_with("://") &&
         !location.starts_with("file:");
}

std::string JoinPath(std::string_view folder, std::string_view relative) {
  std::string path(folder);
  if (!relative.empty() && !path.ends_with('/')) path += '/';
  return path.append(relative);
}

std::string_view FileName(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string_view ParentPath(std::string_view path) {
  const size_t slash = path.rfind('/');
  if (slash == std::string_view::npos) return {};
  return path.substr(0, slash == 0 ? 1 : slash);
}

bool IsWithin(std::string_view path, std::string_view folder) {
  return path.starts_with(folder) &&
         (path.size() == folder.size() || folder.ends_with('/') || path[folder.size()] == '/');
}

std::string_view RelativePath(std::string_view path, std::string_view folder) {
  path.remove_prefix(folder.size());
  if (path.starts_with('/')) path.remove_prefix(1);
  return path;
}

}  // namespace lakeload
