#include "delta/change_feed.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "delta/data_files.h"
#include "delta/log/log_segment.h"
#include "delta/properties.h"
#include "delta/schema/schema_json.h"
#include "types/merge.h"

namespace lakeload {
namespace {

// Whether each field is still there, at any depth, with the same type or a wider one.
bool Fits(const DataType& earlier, const DataType& now) {
  if (!earlier.IsNested() || earlier.kind() != now.kind()) return Widened(earlier, now) == now;
  return std::ranges::all_of(earlier.children(), [&](const Field& child) {
    const std::optional<size_t> slot = FindField(now.children(), child.name);
    return slot && Fits(child.type, now.children()[*slot].type);
  });
}

Status CheckColumnsFit(const Snapshot& table, int64_t version, const Metadata& metadata) {
  if (metadata == table.metadata()) return {};
  const Schema earlier = TRY(SchemaFromJson(metadata.schema_json));
  if (earlier.empty() || (Fits(DataType::Struct(earlier), DataType::Struct(table.schema())) &&
                          metadata.partition_columns == table.metadata().partition_columns))
    return {};
  return Fail("DELTA_CHANGE_DATA_FEED_INCOMPATIBLE_SCHEMA_CHANGE",
              "The changes of version {} have other columns, types or partitions than version {}. Start from a later "
              "version.",
              version, table.version());
}

}  // namespace

bool HasChangeFeed(const Properties& properties) { return BooleanProperty(properties, kChangeFeedProperty) == true; }

Schema WithChangeType(Schema table) {
  table.push_back({kChangeTypeColumn, TypeKind::kString});
  return table;
}

Schema WithFeedColumns(Schema table) {
  table = WithChangeType(std::move(table));
  table.append_range(Schema{{"_commit_version", TypeKind::kLong}, {"_commit_timestamp", TypeKind::kTimestamp}});
  return table;
}

Result<std::vector<AddFile>> RemovedFiles(const Snapshot& table, int64_t version, const Actions& actions) {
  std::vector<AddFile> files;
  std::map<std::string, AddFile> earlier;
  for (const RemoveFile& file : actions.removes) {
    if (!file.data_change) continue;
    if (file.partition_values && file.size) {
      files.push_back({.path = file.path,
                       .partition_values = *file.partition_values,
                       .size = *file.size,
                       .deletion_vector = file.deletion_vector});
      continue;
    }
    // A writer need not describe what it removes.
    if (earlier.empty()) {
      for (const AddFile& old : TRY(TRY(table.AtVersion(version - 1)).Files())) earlier[old.path] = old;
    }
    if (earlier.contains(file.path)) files.push_back(earlier[file.path]);
  }
  return files;
}

Result<std::vector<FeedFile>> FeedFilesOf(const Snapshot& table, const HistoryEntry& entry, const Actions& actions) {
  std::vector<FeedFile> feed;
  const auto add = [&](const AddFile& file, std::string_view type, const std::optional<AddFile>& hidden_in = {}) {
    if (!hidden_in || hidden_in->deletion_vector)
      feed.push_back({file, type, entry.version, entry.timestamp_micros, hidden_in});
  };
  for (const ChangeFile& file : actions.change_files)
    add({.path = file.path, .partition_values = file.partition_values, .size = file.size}, {});
  if (!feed.empty()) return feed;
  std::map<std::string, AddFile> removed;
  for (const AddFile& file : TRY(RemovedFiles(table, entry.version, actions))) removed[file.path] = file;
  for (const AddFile& file : actions.adds) {
    if (!file.data_change) continue;
    // A file that is removed and added again has another deletion vector, and only their difference has changed.
    const auto before = removed.extract(file.path);
    if (before) add(before.mapped(), kDeleted, file);
    add(file, kInserted, before ? std::optional(before.mapped()) : std::nullopt);
  }
  for (const auto& [path, file] : removed) add(file, kDeleted);
  return feed;
}

Status CheckFeedReadable(const Snapshot& table, int64_t version, const Metadata& metadata, const Actions& actions) {
  if (!HasChangeFeed(metadata.configuration)) {
    return Fail("DELTA_MISSING_CHANGE_DATA",
                "Version {} of the table did not record its changes. Set the table property {} to true, and start from "
                "the version that did so.",
                version, kChangeFeedProperty);
  }
  if (actions.metadata && !actions.removes.empty() && actions.change_files.empty())
    TRY(CheckColumnsFit(table, version, TRY(table.AtVersion(version - 1)).metadata()));
  return actions.adds.empty() && actions.removes.empty() ? Status() : CheckColumnsFit(table, version, metadata);
}

Result<std::vector<FeedFile>> FeedFilesBetween(const Snapshot& table, int64_t first, int64_t last) {
  std::vector<FeedFile> feed;
  Metadata metadata = TRY(table.AtVersion(first)).metadata();
  for (int64_t version = first; version <= last; ++version) {
    const std::optional<HistoryEntry> entry = TRY(ReadHistoryEntry(table, version));
    if (!entry) return Fail("DELTA_MISSING_CHANGE_DATA", "The table's log no longer holds version {}.", version);
    const Actions actions = TRY(ReadCommit(table.env().storage, table.location(), version, ActionScope::kChangeFeed));
    if (actions.metadata) metadata = *actions.metadata;
    TRY(CheckFeedReadable(table, version, metadata, actions));
    feed.append_range(TRY(FeedFilesOf(table, *entry, actions)));
  }
  return feed;
}

}  // namespace lakeload
