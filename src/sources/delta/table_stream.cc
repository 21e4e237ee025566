#include "sources/delta/table_stream.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include <ranges>
#include "delta/log/history.h"
#include "delta/log/log_segment.h"
#include "delta/schema/schema_json.h"
#include "flow/positioned_source.h"
#include "plan/table_source.h"
#include "query/rewrite.h"
#include "types/merge.h"
#include "types/text/quantity_text.h"

namespace lakeload {
namespace {

constexpr std::string_view kStartOver = "start over with REFRESH ... FULL, or with a new table and checkpoint";

// Whether a field that both have, at any depth, differs in its type.
bool HasOtherTypes(const DataType& one, const DataType& other) {
  if (!one.IsNested() || one.kind() != other.kind()) return one != other;
  return std::ranges::any_of(one.children(), [&](const Field& child) {
    const std::optional<size_t> slot = FindField(other.children(), child.name);
    return slot && HasOtherTypes(child.type, other.children()[*slot].type);
  });
}

class TableStream final : public PositionedSource {
 public:
  TableStream(const FlowContext& context, Snapshot source, std::string shown, bool skips_changes)
      : PositionedSource(context),
        source_(std::move(source)),
        shown_(std::move(shown)),
        skips_changes_(skips_changes) {}

  Result<std::optional<BatchOutput>> WriteBatch(const BatchTarget& target) override {
    Result<std::optional<BatchOutput>> batch = PositionedSource::WriteBatch(target);
    if (FailedWith(batch, ErrorKind::kDataFileMissing))
      batch.error().message += Format(" If this stream had yet to read it, {}.", kStartOver);
    return batch;
  }

 private:
  Status Survey(const Snapshot& table) override {
    if (table.location() == source_.location())
      return Fail("UNSUPPORTED_FEATURE.STREAMING_QUERY", "{} cannot stream into itself.", shown_);
    source_ = TRY(source_.Refresh());
    if (!source_.schema().empty() && !std::exchange(has_checked_query_, true))
      TRY(CheckQuery(TRY(TableSource::Open(source_, std::vector<AddFile>()))));
    return {};
  }

  Result<std::optional<PositionedRows>> RowsAfter(const std::string& text, BatchScope /*scope*/) override {
    const nlohmann::json position = nlohmann::json::parse(text);
    const std::string id = position.value("tableId", "");
    const int64_t version = position.value("version", int64_t{-1});
    if (id.empty()) {
      if (source_.schema().empty()) return std::nullopt;
      return RowsOf(source_, TRY(source_.Files()));
    }
    if (id == source_.metadata().id && version < source_.version()) return Appended(version + 1);
    // Another run of this stream may have seen a later version than this one.
    const Snapshot latest =
        id == source_.metadata().id && version == source_.version() ? source_ : TRY(source_.Refresh());
    if (id == latest.metadata().id && version <= latest.version()) return std::nullopt;
    return Fail("DIFFERENT_DELTA_TABLE_READ_BY_STREAMING_SOURCE",
                "{} is not the table that this stream has read so far: it was replaced, or the query names another. To "
                "read it, {}.",
                shown_, kStartOver);
  }

  Result<std::optional<PositionedRows>> Appended(int64_t first) const {
    const Env env = source_.env();
    std::vector<AddFile> files;
    for (int64_t version = first; version <= source_.version(); ++version) {
      TRY(context().planning.monitor.CheckCancelled());
      const std::optional<HistoryEntry> entry = TRY(ReadHistoryEntry(source_, version));
      if (!entry) {
        return Fail("DELTA_LOG_FILE_NOT_FOUND_FOR_STREAMING_SOURCE",
                    "The log of {} no longer holds version {}, which this stream has yet to read. Refresh more often "
                    "than delta.logRetentionDuration, and {}.",
                    shown_, version, kStartOver);
      }
      Actions actions = TRY(ReadCommit(env.storage, source_.location(), version, ActionScope::kAllState));
      std::erase_if(actions.adds, [](const AddFile& file) { return !file.data_change; });
      // What a RESTORE adds was in the table before.
      const bool is_change = std::ranges::any_of(actions.removes, &RemoveFile::data_change) ||
                             (entry->info.operation == "RESTORE" && !actions.adds.empty());
      if (!is_change && actions.metadata && !files.empty()) {
        // Files from before a change of type are read in the types that they have, as a batch of their own.
        const Snapshot before = TRY(source_.AtVersion(version - 1));
        const DataType old_row = DataType::Struct(before.schema());
        const DataType new_row = DataType::Struct(TRY(SchemaFromJson(actions.metadata->schema_json)));
        if (HasOtherTypes(old_row, new_row)) {
          const DataType latest_row = DataType::Struct(source_.schema());
          return RowsOf(before.WithSchema(WithNewFields(old_row, latest_row).children()), std::move(files));
        }
      }
      if (!is_change) {
        files.append_range(actions.adds);
      } else if (!skips_changes_) {
        return Fail(actions.adds.empty() ? "DELTA_SOURCE_IGNORE_DELETE" : "DELTA_SOURCE_TABLE_IGNORE_CHANGES",
                    "Version {} of {} ({}) changed or deleted rows, and a stream takes only appends. To pass over such "
                    "versions, write WITH (SKIPCHANGECOMMITS) after the table's name. To take the change, {}.",
                    version, shown_, entry->info.operation, kStartOver);
      } else if (actions.metadata && !files.empty()) {
        // The earlier files may not fit the columns that come now.
        return RowsOf(TRY(source_.AtVersion(version - 1)), std::move(files));
      } else {
        files.append_range(actions.adds | std::views::take(entry->info.appended_files.value_or(0)));
      }
    }
    if (source_.schema().empty()) return std::nullopt;
    return RowsOf(source_, std::move(files));
  }

  [[nodiscard]] static Result<std::optional<PositionedRows>> RowsOf(const Snapshot& source,
                                                                    std::vector<AddFile> files) {
    const nlohmann::json position = {{"tableId", source.metadata().id}, {"version", source.version()}};
    StreamProgress progress{.source = Format("DeltaSource[{}]", source.location()), .files = std::ssize(files)};
    for (const AddFile& file : files) progress.input_rows += TRY(CountRows(source, file));
    return PositionedRows{TRY(TableSource::Open(source, std::move(files))), position.dump(), std::move(progress)};
  }

  Snapshot source_;
  std::string shown_;
  bool skips_changes_;
  bool has_checked_query_ = false;
};

}  // namespace

Result<std::unique_ptr<FlowSource>> OpenTableStream(const FlowContext& context, const Input& input) {
  const auto& table = std::get<Relation::Table>(input.relation.form);
  const SourceSpan span = input.relation.span;
  if (table.version || table.timestamp)
    return input.source.FailAt(span, "UNSUPPORTED_FEATURE.TIME_TRAVEL", "A stream starts from the latest version.");
  ResolvedTable resolved = TRY(input.source.At(span, input.resolver.ResolveTable(table.name)));
  Snapshot source = TRY(input.source.At(span, Snapshot::Open(context.planning.env, resolved.location)));
  source = source.InSession(context.planning.session.zone, context.planning.monitor);
  return std::make_unique<TableStream>(context, std::move(source), std::move(resolved.shown),
                                       input.relation.skips_change_commits);
}

}  // namespace lakeload
