#include "sources/delta/table_batch.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "delta/data_files.h"
#include "delta/log/log_segment.h"
#include "delta/log/time_travel.h"
#include "delta/schema/later_columns.h"
#include "delta/schema/schema_json.h"
#include "plan/feed_source.h"
#include "plan/table_source.h"
#include "query/rewrite.h"
#include "types/merge.h"

namespace lakeload {
namespace {

// Whether a field that both have, at any depth, differs in its type.
bool HasOtherTypes(const DataType& one, const DataType& other) {
  if (!one.IsNested() || one.kind() != other.kind()) return one != other;
  return std::ranges::any_of(one.children(), [&](const Field& child) {
    const std::optional<size_t> slot = FindField(other.children(), child.name);
    return slot && HasOtherTypes(child.type, other.children()[*slot].type);
  });
}

// Gathers one batch of a table's files, from a position on.
class TableBatch {
 public:
  TableBatch(const FlowContext& context, const Snapshot& source, const std::string& shown,
             const TableStreamOptions& options, TablePosition position)
      : context_(context), source_(source), shown_(shown), options_(options), at_(std::move(position)) {}

  Result<PositionedRows> Gather() {
    if (at_.first_files) {
      TRY(TakeFirstRows());
    } else {
      TRY(CheckNotRewritten());
      if (options_.reads_change_feed && at_.version < source_.version())
        metadata_ = TRY(OpenAtVersion(source_, at_.version + 1)).metadata();
      while (at_.version < source_.version() && TRY(TakeNextVersion())) TRY(context_.planning.monitor.CheckCancelled());
    }
    PositionedRows rows{
        .position = at_.ToJson(),
        .progress = {.source = Format("DeltaSource[{}]", source_.location()), .files = std::ssize(taken_)},
        .revision = std::move(revision_),
        .is_change_feed = options_.reads_change_feed};
    std::vector<AddFile> files;
    for (const FeedFile& taken : taken_)
      rows.progress.input_rows += TRY(CountRows(source_, files.emplace_back(taken.file)));
    // To AUTO CDC, the row from before an update would be a second change at the same sequence.
    rows.rows = options_.reads_change_feed ? FeedSource(reading_, taken_, /*with_preimages=*/!context_.flow.changes)
                                           : TRY(TableSource::Open(reading_, std::move(files)));
    return rows;
  }

 private:
  // Goes on from the file number `done`, as far as the limits allow. False if some are left.
  bool Take(std::span<const FeedFile> files, int64_t& done) {
    for (; done < std::ssize(files); ++done) {
      if (std::ssize(taken_) >= options_.most_files || bytes_ >= options_.most_bytes) return false;
      bytes_ += taken_.emplace_back(files[done]).file.size;
    }
    return true;
  }

  static std::vector<FeedFile> AsInserted(std::span<const AddFile> files, const HistoryEntry& entry) {
    std::vector<FeedFile> feed;
    for (const AddFile& file : files) feed.push_back({file, kInserted, entry.version, entry.timestamp_micros});
    return feed;
  }

  Status TakeFirstRows() {
    const Snapshot first = TRY(OpenAtVersion(source_, at_.version));
    reading_ = TRY(WithLaterColumns(first, source_));
    const HistoryEntry entry =
        TRY(ReadHistoryEntry(source_, at_.version)).value_or(HistoryEntry{at_.version, first.modified_micros()});
    if (options_.reads_change_feed) TRY(CheckFeedReadable(first, at_.version, first.metadata(), {}));
    at_.txn_id = entry.info.txn_id.value_or("");
    std::vector<AddFile> files = TRY(first.Files());
    // Each batch must see them in the same order, whatever checkpoints are written in between.
    if (at_.first_files > 0 || std::ssize(files) > options_.most_files || TotalBytes(files) >= options_.most_bytes)
      std::ranges::sort(files, {}, [](const AddFile& file) { return std::tie(file.modification_time, file.path); });
    if (Take(AsInserted(files, entry), at_.first_files.value())) at_.first_files.reset();
    return {};
  }

  // A version can be read a moment before it is durable. If the power fails just then, another takes its number.
  [[nodiscard]] Status CheckNotRewritten() const {
    const std::optional<HistoryEntry> entry =
        at_.txn_id.empty() ? std::nullopt : TRY(ReadHistoryEntry(source_, at_.version));
    if (!entry || entry->info.txn_id == at_.txn_id) return {};
    return Fail("DIFFERENT_DELTA_TABLE_READ_BY_STREAMING_SOURCE",
                "Version {} of {} is not the one that this stream has read: a power failure or a restored backup has "
                "undone that. To go on, {}.",
                at_.version, shown_, kStartOver);
  }

  // False if the batch ends here.
  Result<bool> TakeNextVersion() {
    const int64_t version = at_.version + 1;
    const std::optional<HistoryEntry> entry = TRY(ReadHistoryEntry(source_, version));
    if (!entry) {
      return Fail("DELTA_LOG_FILE_NOT_FOUND_FOR_STREAMING_SOURCE",
                  "The log of {} no longer holds version {}, which this stream has yet to read. Refresh more often "
                  "than delta.logRetentionDuration, and {}.",
                  shown_, version, kStartOver);
    }
    Actions actions = TRY(ReadCommit(source_.env().storage, source_.location(), version, ActionScope::kChangeFeed));
    std::erase_if(actions.adds, [](const AddFile& file) { return !file.data_change; });
    const bool is_done = TRY(options_.reads_change_feed ? TakeChanges(*entry, actions) : TakeRows(*entry, actions));
    if (is_done) at_ = {at_.table_id, version, entry->info.txn_id.value_or("")};
    return is_done && !revision_;
  }

  Result<bool> TakeChanges(const HistoryEntry& entry, const Actions& actions) {
    if (actions.metadata) metadata_ = *actions.metadata;
    TRY(CheckFeedReadable(source_, entry.version, metadata_, actions));
    // A version's changes stay together, as some of them undo others.
    const std::vector<FeedFile> files = TRY(FeedFilesOf(source_, entry, actions));
    int64_t done = 0;
    if (!Take(files, done) && done == 0) return false;
    taken_.append_range(files | std::views::drop(done));
    return true;
  }

  Result<bool> TakeRows(const HistoryEntry& entry, const Actions& actions) {
    const CommitInfo& info = entry.info;
    // What a RESTORE adds was in the table before.
    const bool is_change = std::ranges::any_of(actions.removes, &RemoveFile::data_change) ||
                           (info.operation == "RESTORE" && !actions.adds.empty());
    if (actions.metadata && !taken_.empty()) {
      // The earlier files may not fit the types that come now, so they are a batch of their own.
      const Snapshot before = TRY(source_.AtVersion(entry.version - 1));
      const DataType new_row = DataType::Struct(TRY(SchemaFromJson(actions.metadata->schema_json)));
      if (is_change || HasOtherTypes(DataType::Struct(before.schema()), new_row)) {
        reading_ = TRY(WithLaterColumns(before, source_));
        return false;
      }
    }
    const std::span<const AddFile> adds = actions.adds;
    if (!is_change || (options_.ignores_changes && !options_.skips_changes))
      return Take(AsInserted(adds, entry), at_.files);
    const size_t appended = std::min<size_t>(info.appended_files.value_or(0), adds.size());
    const bool is_revision = info.correction || (info.is_upsert == true && context_.flow.changes);
    const bool only_deletes = adds.empty() || info.operation == "DELETE";
    if (!options_.skips_changes && !is_revision && !(options_.ignores_deletes && only_deletes)) {
      return Fail(adds.empty() ? "DELTA_SOURCE_IGNORE_DELETE" : "DELTA_SOURCE_TABLE_IGNORE_CHANGES",
                  "Version {} of {} ({}) changed or deleted rows, and a stream takes only appends. To pass over such "
                  "versions, write WITH (SKIPCHANGECOMMITS) after the table's name. To take the change, {}.",
                  entry.version, shown_, info.operation, kStartOver);
    }
    if (!Take(AsInserted(adds.first(appended), entry), at_.files)) return false;
    if (options_.skips_changes || !is_revision) return true;
    // A revision is a batch of its own.
    if (!taken_.empty()) return false;
    revision_ = {.source = TRY(WithLaterColumns(TRY(OpenAtVersion(source_, entry.version)), source_)),
                 .source_name = shown_,
                 .removed = TRY(RemovedFiles(source_, entry.version, actions)),
                 .added = std::ranges::to<std::vector>(adds.subspan(appended)),
                 .correction = info.correction,
                 .is_whole = !options_.has_start() && !options_.ignores_deletes};
    return true;
  }

  const FlowContext& context_;
  const Snapshot& source_;
  const std::string& shown_;
  const TableStreamOptions& options_;
  TablePosition at_;
  // It has the columns that the files are read with.
  Snapshot reading_ = source_;
  // For a change data feed, that of the version at hand.
  Metadata metadata_;
  std::vector<FeedFile> taken_;
  int64_t bytes_ = 0;
  std::optional<Revision> revision_;
};

}  // namespace

TablePosition TablePosition::Parse(const std::string& text) {
  const nlohmann::json json = nlohmann::json::parse(text);
  TablePosition position{json.value("tableId", ""), json.value("version", int64_t{-1}), json.value("txnId", ""),
                         json.value("files", int64_t{0})};
  if (json.contains("firstFiles")) position.first_files = json["firstFiles"].get<int64_t>();
  return position;
}

std::string TablePosition::ToJson() const {
  nlohmann::json json = {{"tableId", table_id}, {"version", version}};
  if (!txn_id.empty()) json["txnId"] = txn_id;
  if (files > 0) json["files"] = files;
  if (first_files) json["firstFiles"] = *first_files;
  return json.dump();
}

Result<PositionedRows> GatherBatch(const FlowContext& context, const Snapshot& source, const std::string& shown,
                                   const TableStreamOptions& options, TablePosition position) {
  return TableBatch(context, source, shown, options, std::move(position)).Gather();
}

}  // namespace lakeload
