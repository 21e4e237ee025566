#include "formats/source/file_notes.h"

#include <algorithm>
#include <ranges>

#include "base/format.h"
#include "formats/source/discovery.h"

namespace lakeload {
namespace {

// A query may read a file twice, and its ranges in any order.
std::vector<std::string> Distinct(std::vector<std::string> files) {
  std::ranges::sort(files);
  files.erase(std::ranges::unique(files).begin(), files.end());
  return files;
}

}  // namespace

void FileNotes::Add(const std::string& file, const std::vector<std::string>& notes, int64_t empty_rows) {
  for (const std::string& note : notes) files_by_note_[note].push_back(file);
  if (empty_rows > 0) with_empty_rows_.push_back(file);
  empty_rows_ += empty_rows;
}

void FileNotes::Report(const Monitor& monitor) const {
  constexpr int kMostNotes = 20;
  for (const auto& [note, files] : files_by_note_ | std::views::take(kMostNotes))
    NoticeFiles(monitor, Distinct(files), note);
  NoticeFiles(monitor, Distinct(with_empty_rows_),
              Format("Passed over {} empty {}", empty_rows_, empty_rows_ == 1 ? "row" : "rows"));
}

}  // namespace lakeload
