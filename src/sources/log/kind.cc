#include "base/text.h"
#include "flow/positioned_source.h"
#include "plan/inputs.h"
#include "plan/reader_call.h"
#include "sources/database/read_database.h"
#include "sources/log/feed.h"
#include "sources/registry.h"
#include "storage/path.h"

namespace lakeload {
namespace {

struct ReadChangesCall {
  LogReader reader;
  FeedTable table{.copy_batch_rows = kCopyBatchRows};
};

Status SetOption(ReadChangesCall& call, std::string_view name, const std::string& value) {
  const std::string key = ReplaceAll(ToLower(name), "_", "");
  if (key == "table") {
    call.table.name = ParseRemoteName(value);
  } else if (key == "primarykeys") {
    call.table.selection.keys = TRY(ParseNames(value));
  } else if (key == "excludecolumns") {
    for (const std::string& column : TRY(ParseNames(value))) call.table.selection.columns.names.push_back({column});
  } else if (key == "slotname") {
    call.reader.options.slot = value;
  } else if (key == "publicationname") {
    call.reader.options.publication = value;
  } else {
    const std::vector<std::string> known = {"table", "primaryKeys", "excludeColumns", "slotName", "publicationName"};
    return Fail("INVALID_OPTIONS.UNKNOWN_OPTION", "read_changes has {}.{}", Join(known, ", "), Suggestion(name, known));
  }
  return {};
}

Result<ReadChangesCall> BindCall(const PlanContext& context, const SqlSource& source, const Relation& relation) {
  constexpr ReaderSignature kSignature{"STREAM read_changes('connection', table => 'name', option => value, ...)"};
  const Expr& call = CallOf(relation);
  const auto [connection, options] = TRY(kSignature.Bind(context, source, call));
  ReadChangesCall read;
  read.reader.connection = TRY(source.At(connection.span, context.resolver.ResolveConnection(connection.text)));
  read.reader.options.reader = LogReader::NameFor("");
  for (const auto& [name, value] : options) TRY(source.At(name.span, SetOption(read, name.text, value.text)));
  if (read.table.name.empty() || !relation.streams) return kSignature.Misused(source, call.span);
  return read;
}

Result<std::shared_ptr<RowSource>> NoRows(const PlanContext& context, const ReadChangesCall& call) {
  const LogTable table =
      TRY(TRY(OpenChangeLog(context, call.reader.connection, call.reader.options))->Describe(call.table.name));
  TRY(CheckNamedColumns(table.name, table.remote.ToSchema(), call.table.selection.columns));
  Schema columns = TRY(CompleteSelection(table, call.table.selection)).ColumnsOf(table);
  columns.append_range(ChangeFields());
  return SourceOfBatches(std::move(columns), {});
}

Result<BoundQuery> DescribeChanges(const PlanContext& context, const SqlSource& source, const Relation& relation) {
  return ScanOf(context, TRY(source.At(relation.span, NoRows(context, TRY(BindCall(context, source, relation))))));
}

// The end of the log also moves for other tables, which only costs a refresh that finds nothing.
Result<SourceMarks> MarkEnd(const PlanContext& context, const Input& input, const SourceMarks& /*known*/) {
  const LogReader reader = TRY(BindCall(context, input.source, input.relation)).reader;
  return SourceMarks{
      Format("end {}", TRY(TRY(OpenChangeLog(context, reader.connection, reader.options))->End(/*is_exact=*/false)))};
}

class ChangeStream final : public PositionedSource {
 public:
  ChangeStream(const FlowContext& context, const ReadChangesCall& call)
      : PositionedSource(context),
        table_(call.table),
        shown_(Format("ChangeLog[{}, {}]", call.reader.connection.name, SpellName(call.table.name))),
        feed_(context.planning, call.reader, context.planning.env.storage,
              context.flow.trigger.kind != Trigger::Kind::kAvailableNow &&
                  context.flow.trigger.kind != Trigger::Kind::kOnce) {}

  // So that a wrong query leaves no slot behind.
  using PositionedSource::CheckQuery;

  Status CloseBatch(const Snapshot& table, const BatchResult& result) override {
    if (const std::optional<FeedBatch> batch = std::exchange(batch_, std::nullopt)) {
      TRY(feed_.Close(*batch, {}));
      table_.position = batch->position;
    }
    return PositionedSource::CloseBatch(table, result);
  }

 private:
  Status Survey(const Snapshot& /*table*/) override {
    is_surveyed_ = false;
    return feed_.Lock().transform([](bool) {});
  }

  Result<std::optional<PositionedRows>> RowsAfter(const std::string& text, BatchScope scope) override {
    std::optional<LogPosition> position = TRY(LogPosition::FromJson(text));
    if (!is_surveyed_ || position != table_.position) {
      batch_.reset();
      table_.position = std::move(position);
      TRY(feed_.Survey({table_}));
      is_surveyed_ = true;
    }
    if (!batch_) batch_ = TRY(feed_.Next(scope == BatchScope::kLimited));
    TRY(Status(feed_.StatusOf(0)));
    if (!batch_) return std::nullopt;
    return PositionedRows{batch_->rows, batch_->position.ToJson(), {.source = shown_}, batch_->count};
  }

  FeedTable table_;
  std::string shown_;
  LogFeed feed_;
  bool is_surveyed_ = false;
  // It outlasts a race for the commit.
  std::optional<FeedBatch> batch_;
};

Result<std::unique_ptr<FlowSource>> OpenChangeStream(const FlowContext& context, const Input& input) {
  ReadChangesCall call = TRY(BindCall(context.planning.With(input.resolver), input.source, input.relation));
  call.reader.options.reader = LogReader::NameFor(context.flow.id);
  call.reader.state_file = JoinPath(context.flow.checkpoint, "log.json");
  auto stream = std::make_unique<ChangeStream>(context, call);
  TRY(stream->CheckQuery(TRY(NoRows(context.planning, call))));
  return stream;
}

}  // namespace

const SourceKind& ChangeLogKind() {
  static const SourceKind kKind{.functions = {"read_changes"},
                                .scan = DescribeChanges,
                                .open_stream = OpenChangeStream,
                                .mark_contents = MarkEnd};
  return kKind;
}

}  // namespace lakeload
