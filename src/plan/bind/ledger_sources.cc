#include <arrow/record_batch.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "ledger/ledger.h"
#include "ledger/loaded_parts.h"
#include "ledger/rejects.h"
#include "ledger/segment.h"
#include "plan/bind/frame.h"
#include "storage/path.h"

namespace lakeload {
namespace {

constexpr size_t kBatchRows = 2048;

// Fills `rows` with the next ones. False at the end.
using RowReader = std::function<Result<bool>(std::vector<Row>& rows)>;

std::shared_ptr<RowSource> SourceOfRows(const Schema& schema, size_t parts, int64_t count,
                                        const std::function<Result<RowReader>(size_t part)>& open) {
  return SourceFrom(schema, count, parts,
                    [schema, open](size_t part, std::span<const size_t> columns) -> Result<StreamPtr> {
                      const auto next = [schema, read = TRY(open(part))] -> Result<BatchPtr> {
                        std::vector<Row> rows;
                        while (rows.size() < kBatchRows && TRY(read(rows))) {
                        }
                        return rows.empty() ? nullptr : BatchFromRows(schema, rows);
                      };
                      return SelectColumns(StreamFrom(next), columns);
                    });
}

// Tells which loads of a file still count: its newest, and the earlier ones to which that only added records, sheets or
// members. The file may have been moved in between.
class NewestLoads {
 public:
  static Result<NewestLoads> Of(const Ledger& ledger) {
    NewestLoads loads;
    for (LedgerCursor cursor = TRY(ledger.Entries()); TRY(cursor.NextFile());) {
      const LedgerEntry& first = cursor.entries().front();
      if (!first.is_repeat && !Extends(first)) continue;
      const std::vector<const LedgerEntry*> own = UnderItsKey(cursor.entries());
      if (!own.empty() && !Extends(*own.back())) loads.reloaded_[{first.file_path, first.fingerprint}] = first.version;
    }
    return loads;
  }

  // Empty if they are under another key.
  [[nodiscard]] std::vector<const LedgerEntry*> Among(const std::vector<LedgerEntry>& entries) const {
    std::vector<const LedgerEntry*> loads = UnderItsKey(entries);
    std::erase_if(loads, [&](const LedgerEntry* load) {
      const auto moved = reloaded_.find({load->file_path, load->fingerprint});
      return moved != reloaded_.end() && load->version < moved->second;
    });
    return loads;
  }

 private:
  static bool Extends(const LedgerEntry& entry) { return entry.is_appended || LoadedParts::Parse(entry.parts).extends; }

  // Newest first.
  static std::vector<const LedgerEntry*> UnderItsKey(const std::vector<LedgerEntry>& entries) {
    std::vector<const LedgerEntry*> loads;
    for (const LedgerEntry& entry : entries | std::views::reverse) {
      if (!entry.is_repeat && !Extends(*loads.emplace_back(&entry))) break;
    }
    return loads;
  }

  // By path and fingerprint, the version that saw the move of a file which was then loaded again.
  std::map<std::pair<std::string, uint64_t>, int64_t> reloaded_;
};

// Of one load, as `member`, `sheet` or `member/sheet`. NULL for a file without parts.
Value PartNames(const LedgerEntry& entry) {
  if (entry.parts.empty()) return {};
  const LoadedParts loaded = LoadedParts::Parse(entry.parts);
  Value::Items names;
  for (const FilePart& part : loaded.parts | std::views::drop(loaded.earlier))
    names.emplace_back(part.member.empty() ? part.sheet : JoinPath(part.member, part.sheet));
  return Value(std::move(names));
}

int64_t CountEntries(const Ledger& ledger) {
  int64_t count = 0;
  for (const Segment& segment : ledger.manifest().segments) count += segment.entries;
  return count;
}

}  // namespace

Result<std::shared_ptr<RowSource>> OpenLoadHistory(const Snapshot& table) {
  const Ledger ledger = TRY(Ledger::Open(table));
  const Schema schema = {{"path", TypeKind::kString},
                         {"size", TypeKind::kLong},
                         {"modification_time", TypeKind::kTimestamp},
                         {"rows_loaded", TypeKind::kLong},
                         {"rows_rejected", TypeKind::kLong},
                         {"version", TypeKind::kLong},
                         {"loaded_at", TypeKind::kTimestamp},
                         {"parts", DataType::Array(TypeKind::kString)}};
  return SourceOfRows(schema, 1, CountEntries(ledger), [ledger](size_t) -> Result<RowReader> {
    return [cursor = std::make_shared<LedgerCursor>(TRY(ledger.Entries())),
            newest = TRY(NewestLoads::Of(ledger))](std::vector<Row>& rows) -> Result<bool> {
      if (!TRY(cursor->NextFile())) return false;
      for (const LedgerEntry* entry : newest.Among(cursor->entries())) {
        rows.push_back({entry->file_path, entry->size, entry->modified_micros, entry->rows_loaded, entry->rows_rejected,
                        entry->version, entry->loaded_micros, PartNames(*entry)});
      }
      return true;
    };
  });
}

Result<std::shared_ptr<RowSource>> OpenStreamFiles(const Snapshot& table, const std::optional<std::string>& stream_id) {
  const Ledger ledger = TRY(Ledger::Open(table));
  Schema schema = {{"path", TypeKind::kString}, {"size", TypeKind::kLong}};
  for (const char* name : {"create_time", "discovery_time", "processed_time", "commit_time", "archive_time"})
    schema.push_back({name, TypeKind::kTimestamp});
  for (const char* name : {"archive_mode", "move_location", "source_id", "flow_name", "ingestion_state"})
    schema.push_back({name, TypeKind::kString});
  const std::string source = StreamSourceName(stream_id.value_or(""));
  return SourceOfRows(schema, 1, CountEntries(ledger), [=](size_t) -> Result<RowReader> {
    return [source,
            cursor = std::make_shared<LedgerCursor>(TRY(ledger.Entries()))](std::vector<Row>& rows) -> Result<bool> {
      if (!TRY(cursor->NextFile())) return false;
      for (const LedgerEntry& entry : cursor->entries()) {
        if (!entry.source.starts_with(source) || entry.is_repeat || entry.marked) continue;
        const int64_t time = entry.loaded_micros;
        rows.push_back(
            {entry.file_path, entry.size, entry.modified_micros, time, time, time, {}, {}, {}, "0", {}, "INGESTED"});
      }
      return true;
    };
  });
}

Result<std::shared_ptr<RowSource>> OpenLoadRejects(const Snapshot& table) {
  const Ledger ledger = TRY(Ledger::Open(table));
  const std::vector<RejectFile>& files = ledger.manifest().rejects;
  // A file that was loaded again has been rejected from again, or was corrected.
  const NewestLoads newest = files.empty() ? NewestLoads() : TRY(NewestLoads::Of(ledger));
  auto outdated = std::make_shared<std::set<Row>>();
  for (LedgerCursor cursor = TRY(ledger.Entries()); !files.empty() && TRY(cursor.NextFile());) {
    for (const LedgerEntry& entry : cursor.entries()) {
      if (entry.rows_rejected == 0 || std::ranges::contains(newest.Among(cursor.entries()), &entry)) continue;
      for (const std::string& path : LoadedParts::Parse(entry.parts).RowPaths(entry.file_path))
        outdated->insert({path, entry.version});
    }
  }
  int64_t count = 0;
  for (const RejectFile& file : files) count += file.rows;
  Schema schema = RejectSchema();
  schema.pop_back();
  return SourceOfRows(schema, files.size(), count, [=](size_t part) -> Result<RowReader> {
    return [outdated,
            batches = std::shared_ptr(TRY(ReadRejects(table, files[part])))](std::vector<Row>& rows) -> Result<bool> {
      const BatchPtr batch = TRY(batches->Next());
      if (!batch) return false;
      for (Row& row : TRY(ReadRows(*StreamOf({batch})))) {
        if (!outdated->contains({row.front(), row.back()})) rows.push_back(std::move(row));
      }
      return true;
    };
  });
}

}  // namespace lakeload
