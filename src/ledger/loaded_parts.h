#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "formats/file_part.h"

namespace lakeload {

/// Which members or sheets of a file a table holds, as of one entry of its ledger.
struct LoadedParts {
  /// Those of earlier loads come first.
  std::vector<FilePart> parts;
  /// The load only added the parts from `earlier` on, so the loads before it still count.
  bool extends = false;
  size_t earlier = 0;
  /// The ways of choosing parts that have nothing left to load, so that a rerun need not open the file.
  std::vector<std::string> selections;
  /// A correction has put back parts that none of `selections` chose.
  bool has_restored = false;
  /// Equal for statements that make the same rows of a part. Empty if the parts were not all loaded alike.
  std::string recipe;

  /// Of LedgerEntry::parts. An empty text gives no parts.
  static LoadedParts Parse(std::string_view text);
  /// Whether an entry with this text leaves nothing to load for a selection.
  static bool Covers(std::string_view text, std::string_view selection);

  [[nodiscard]] std::string ToText() const;
  /// Each `_metadata.file_path` that the file's rows can have.
  [[nodiscard]] std::vector<std::string> RowPaths(const std::string& file_path) const;
};

}  // namespace lakeload
