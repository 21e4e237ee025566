#pragma once

#include <memory>
#include <string>

#include "formats/source/bad_record_handler.h"
#include "storage/storage.h"

namespace lakeload {

/// One file of JSON lines under `badRecordsPath`, which exists only once it has a line and Finish has succeeded.
class BadRecordsLog {
 public:
  /// `kind` is `bad_records` or `bad_files`. Without the option, it writes nothing.
  BadRecordsLog(Storage& storage, const FaultOptions& options, std::string_view kind);

  /// For a file, only the path and the reason count.
  Status Add(const Reject& reject);
  /// The file's path, or nothing.
  Result<std::optional<std::string>> Finish();

 private:
  Storage& storage_;
  std::optional<std::string> folder_;
  std::string path_;
  std::unique_ptr<OutputFile> file_;
  std::string pending_;
};

/// Names in a notice, and under `badRecordsPath`, the files that were passed over.
Status ReportCorruptFiles(Storage& storage, const FaultOptions& options, std::span<const Reject> files,
                          const Monitor& monitor);

}  // namespace lakeload
