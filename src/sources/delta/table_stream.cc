#include "sources/delta/table_stream.h"

#include <ranges>
#include "delta/log/time_travel.h"
#include "plan/feed_source.h"
#include "plan/table_source.h"
#include "sources/delta/table_batch.h"
#include "types/text/quantity_text.h"

namespace lakeload {
namespace {

class TableStream final : public PositionedSource {
 public:
  TableStream(const FlowContext& context, Snapshot source, std::string shown, const TableStreamOptions& options)
      : PositionedSource(context), source_(std::move(source)), shown_(std::move(shown)), options_(options) {}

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
    if (source_.schema().empty() || std::exchange(has_checked_query_, true)) return {};
    return CheckQuery(options_.reads_change_feed ? FeedSource(source_, {})
                                                 : TRY(TableSource::Open(source_, std::vector<AddFile>())));
  }

  [[nodiscard]] Result<TablePosition> FirstPosition() const {
    TablePosition start{source_.metadata().id, source_.version()};
    if (!options_.has_start()) start.first_files = 0;
    if (options_.first_version) start.version = *options_.first_version - 1;
    if (options_.first_micros) start.version = TRY(VersionSince(source_, *options_.first_micros)) - 1;
    if (start.version <= source_.version()) return start;
    return Fail("DELTA_VERSION_NOT_FOUND", "startingVersion is {}, but the latest version of {} is {}.",
                start.version + 1, shown_, source_.version());
  }

  Result<std::optional<PositionedRows>> RowsAfter(const std::string& text, BatchScope scope) override {
    TablePosition position = TablePosition::Parse(text);
    const std::string& id = source_.metadata().id;
    if (position.table_id.empty()) {
      position = TRY(FirstPosition());
    } else if (position.table_id != id || position.version > source_.version()) {
      // Another run of this stream may have seen a later version than this one.
      const Snapshot latest = TRY(source_.Refresh());
      if (position.table_id == latest.metadata().id && position.version <= latest.version()) return std::nullopt;
      return Fail("DIFFERENT_DELTA_TABLE_READ_BY_STREAMING_SOURCE",
                  "{} is not the table that this stream has read so far: it was replaced, or the query names another. "
                  "To read it, {}.",
                  shown_, kStartOver);
    } else if (position.version == source_.version() && !position.first_files) {
      return std::nullopt;
    }
    if (source_.schema().empty()) return std::nullopt;
    TableStreamOptions options = options_;
    if (scope == BatchScope::kUnlimited) options.most_files = options.most_bytes = INT64_MAX;
    return GatherBatch(context(), source_, shown_, options, std::move(position));
  }

  Snapshot source_;
  std::string shown_;
  TableStreamOptions options_;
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
  return std::make_unique<TableStream>(
      context, std::move(source), std::move(resolved.shown),
      TRY(BindTableStreamOptions(input.source, input.relation, context.planning.session.zone)));
}

}  // namespace lakeload
