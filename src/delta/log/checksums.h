#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "delta/actions.h"
#include "storage/storage.h"

// Checksums in the files of the log and of the ledger, where other engines pass over them. docs/stored-formats.md has
// the layouts.

namespace lakeload {

/// `text` starts with `opening`, which opens a JSON object that has members. Gives that object a first member, with a
/// checksum of all that follows it.
std::string WithChecksum(std::string_view text, std::string_view opening);
/// Nothing if the text has no such member.
std::optional<bool> MatchesChecksum(std::string_view text, std::string_view opening);

/// Those of a Parquet checkpoint. A reader of only the table's state need not read the whole file to check it.
class CheckpointChecksums {
 public:
  /// Puts them into `file`, which holds `actions`.
  static void Insert(const Actions& actions, std::string& file);
  /// Nothing if the file has none.
  static Result<std::optional<CheckpointChecksums>> Read(InputFile& file);

  /// Compares the protocol, the metadata and the `txn` actions.
  [[nodiscard]] bool MatchesState(const Actions& actions) const;
  [[nodiscard]] Result<bool> MatchesFile(InputFile& file) const;

 private:
  int64_t offset_ = 0;
  uint64_t of_state_ = 0;
  uint64_t of_file_ = 0;
};

}  // namespace lakeload
