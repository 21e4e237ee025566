#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "delta/log/history.h"
#include "delta/snapshot.h"

namespace lakeload {

// The change data feed: which rows each version of a table has inserted, updated and deleted.

inline constexpr auto kChangeFeedProperty = "delta.enableChangeDataFeed";
inline constexpr std::string_view kChangeFolder = "_change_data";
inline constexpr auto kChangeTypeColumn = "_change_type";

// The values of that column.
inline constexpr auto kInserted = "insert";
inline constexpr auto kDeleted = "delete";
inline constexpr auto kPreimage = "update_preimage";
inline constexpr auto kPostimage = "update_postimage";

bool HasChangeFeed(const Properties& properties);

/// The columns of a change file.
Schema WithChangeType(Schema table);
/// The columns that a reader of the feed gets.
Schema WithFeedColumns(Schema table);

/// A file whose rows are changes of one version.
struct FeedFile {
  AddFile file;
  /// Empty for a change file, where each row has its own.
  std::string_view change_type;
  int64_t version = 0;
  int64_t committed_micros = 0;
  /// If set, only the rows count that this one's deletion vector hides.
  std::optional<AddFile> hidden_in;
};

/// The changes of one version of `table`, whose `actions` were read in the scope kChangeFeed.
Result<std::vector<FeedFile>> FeedFilesOf(const Snapshot& table, const HistoryEntry& entry, const Actions& actions);

/// The files whose rows that version took out, as they were before it.
Result<std::vector<AddFile>> RemovedFiles(const Snapshot& table, int64_t version, const Actions& actions);

/// Fails unless the version, which has this metadata, recorded its changes, and `table`'s columns can hold them.
Status CheckFeedReadable(const Snapshot& table, int64_t version, const Metadata& metadata, const Actions& actions);

/// All changes from version `first` to `last`, to be read with the columns of `table`.
Result<std::vector<FeedFile>> FeedFilesBetween(const Snapshot& table, int64_t first, int64_t last);

}  // namespace lakeload
