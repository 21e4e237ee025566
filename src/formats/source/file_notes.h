#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/monitor.h"
#include "formats/file_reader.h"

namespace lakeload {

/// Gathers what readers noted of many files, for one notice of each kind.
class FileNotes {
 public:
  /// For a file, or for one range of it after another.
  void Add(const std::string& file, const std::vector<std::string>& notes, int64_t empty_rows);
  void Report(const Monitor& monitor) const;

 private:
  std::map<std::string, std::vector<std::string>> files_by_note_;
  std::vector<std::string> with_empty_rows_;
  int64_t empty_rows_ = 0;
};

}  // namespace lakeload
