#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>

#include "sources/files/stream/stream_options.h"

namespace lakeload {

/// The cleaner keeps only the files that are due within this time.
inline constexpr int64_t kCleanHorizonMicros = kMicrosPerHour;

/// cleanSource: deletes or moves loaded files once their retention is over.
class SourceCleaner {
 public:
  /// The arguments must outlive it.
  SourceCleaner(const PlanContext& context, const FileStreamOptions& options) : context_(context), options_(options) {}

  /// `relative` is the file's path below the source.
  void Note(const FileInfo& file, std::string_view relative, int64_t loaded_micros);
  [[nodiscard]] bool is_due() const;
  /// Touches only files that are as they were noted, and that `is_loaded` confirms. A file that cannot be cleaned gets
  /// a notice, and stays until the next run.
  Status Clean(const std::function<bool(const FileInfo&)>& is_loaded);

 private:
  struct Waiting {
    FileInfo file;
    std::string relative;
  };

  [[nodiscard]] Status Archive(const Waiting& waiting) const;

  const PlanContext& context_;
  const FileStreamOptions& options_;
  // By the time at which they are due.
  std::multimap<int64_t, Waiting> waiting_;
  std::set<std::pair<std::string, uint64_t>> noted_;
};

}  // namespace lakeload
