#pragma once

#include <string>

namespace lakeload {

/// What one file can hold several of: a member of an archive, a sheet of a workbook, or a sheet of such a member.
struct FilePart {
  /// The path inside the archive. Empty if the file is no archive.
  std::string member;
  /// Empty if it is no workbook.
  std::string sheet;

  auto operator<=>(const FilePart&) const = default;
};

}  // namespace lakeload
