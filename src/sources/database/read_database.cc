#include "sources/database/read_database.h"

#include <arrow/record_batch.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <set>

#include "base/text.h"
#include "plan/reader_call.h"
#include "sql/parser.h"

namespace lakeload {
namespace {

class CountedStream final : public BatchStream {
 public:
  CountedStream(StreamPtr first, StreamPtr second, std::shared_ptr<std::atomic<int64_t>> count)
      : first_(std::move(first)), second_(std::move(second)), count_(std::move(count)) {}

  Result<BatchPtr> Next() override {
    for (; first_; first_ = std::move(second_)) {
      BatchPtr batch = TRY(first_->Next());
      if (!batch) continue;
      *count_ += batch->num_rows();
      return batch;
    }
    return nullptr;
  }

 private:
  StreamPtr first_;
  StreamPtr second_;
  std::shared_ptr<std::atomic<int64_t>> count_;
};

class DatabaseRows final : public RowSource {
 public:
  DatabaseRows(const PlanContext& context, ReadDatabaseCall call, OpenRemoteTable opened, RemoteRows rows)
      : zone_(context.session.zone),
        monitor_(context.monitor),
        call_(std::move(call)),
        opened_(std::move(opened)),
        rows_(std::move(rows)) {}

  [[nodiscard]] const Schema& schema() const override { return schema_; }
  // To count them would cost a scan.
  Result<int64_t> EstimateRows() override { return 1'000'000; }
  Result<SourceParts> Read(std::vector<size_t> columns) override {
    return SourceParts{1, [this, columns = std::move(columns)](size_t) { return Open(columns); }};
  }

 private:
  Result<StreamPtr> Open(const std::vector<size_t>& slots) {
    std::vector<BatchPtr> held;
    held.reserve(rows_.held.size());
    for (const BatchPtr& batch : rows_.held)
      held.push_back(TRY(FromArrow(batch->SelectColumns({slots.begin(), slots.end()}))));
    std::vector<RemoteColumn> columns;
    columns.reserve(slots.size());
    for (const size_t slot : slots) columns.push_back(opened_.table.columns[slot]);
    StreamPtr rest = rows_.from ? TRY(TRY(TakeSession())->Read(columns, *rows_.from)) : nullptr;
    return std::make_unique<CountedStream>(StreamOf(std::move(held)), std::move(rest), rows_.count);
  }

  Result<std::shared_ptr<RemoteDatabase>> TakeSession() {
    const std::scoped_lock lock(mutex_);
    if (opened_.database) return std::exchange(opened_.database, nullptr);
    return RemoteDatabase::Open(call_.connection, zone_, monitor_);
  }

  TimeZone zone_;
  const Monitor& monitor_;
  ReadDatabaseCall call_;
  std::mutex mutex_;
  OpenRemoteTable opened_;
  RemoteRows rows_;
  Schema schema_ = opened_.table.ToSchema();
};

Status SetOption(ReadDatabaseCall& call, std::string_view name, const std::string& value) {
  const std::string key = ReplaceAll(ToLower(name), "_", "");
  if (key == "table") {
    // The database's own SQL has double quotes, and a name such as `order-items` needs none here.
    const Result<QualifiedName> parsed = ParseTableName(value.contains('`') ? value : ReplaceAll(value, "\"", "`"));
    call.table.assign_range(parsed && !value.contains('/') ? parsed->parts : NameOfKey(value));
  } else if (key == "cursorcolumn") {
    const std::vector<std::string> names = TRY(ParseNames(value));
    if (names.size() != 1) return Fail("INVALID_CURSOR_COLUMNS", "The cursor is one column.");
    call.cursor = names[0];
  } else if (key == "primarykeys") {
    call.keys = TRY(ParseNames(value));
  } else if (key == "lookback") {
    call.look_back = value;
  } else {
    return Fail("INVALID_OPTIONS.UNKNOWN_OPTION", "read_database has table, cursorColumn, primaryKeys and lookBack.{}",
                Suggestion(name, std::to_array<std::string>({"table", "cursorColumn", "primaryKeys", "lookBack"})));
  }
  return {};
}

}  // namespace

Result<ReadDatabaseCall> BindReadDatabaseCall(const PlanContext& context, const SqlSource& source, const Expr& call) {
  constexpr ReaderSignature kSignature{"read_database('connection', table => 'name', option => value, ...)"};
  const auto [connection, options] = TRY(kSignature.Bind(context, source, call));
  ReadDatabaseCall read;
  read.connection = TRY(source.At(connection.span, context.resolver.ResolveConnection(connection.text)));
  for (const auto& [name, value] : options) TRY(source.At(name.span, SetOption(read, name.text, value.text)));
  if (read.table.empty()) return kSignature.Misused(source, call.span);
  return read;
}

Result<OpenRemoteTable> OpenRemoteTable::Open(const PlanContext& context, const ReadDatabaseCall& call) {
  OpenRemoteTable opened{TRY(RemoteDatabase::Open(call.connection, context.session.zone, context.monitor))};
  opened.table = TRY(opened.database->Describe(call.table));
  std::set<std::string> names;
  for (const RemoteColumn& column : opened.table.columns) {
    if (names.insert(ToLower(column.name)).second) continue;
    return Fail("COLUMN_ALREADY_EXISTS",
                "{} has two columns {} that differ only in case. Read a view that renames one.", opened.table.name,
                QuoteName(column.name));
  }
  return opened;
}

std::shared_ptr<RowSource> DatabaseSource(const PlanContext& context, ReadDatabaseCall call, OpenRemoteTable opened,
                                          RemoteRows rows) {
  return std::make_shared<DatabaseRows>(context, std::move(call), std::move(opened), std::move(rows));
}

Result<BoundQuery> ScanDatabase(const PlanContext& context, const SqlSource& source, const Relation& relation) {
  const Expr& call = CallOf(relation);
  ReadDatabaseCall read = TRY(BindReadDatabaseCall(context, source, call));
  OpenRemoteTable opened = TRY(source.At(call.span, OpenRemoteTable::Open(context, read)));
  RemoteRows all{opened.table.name};
  return ScanOf(context, DatabaseSource(context, std::move(read), std::move(opened), std::move(all)));
}

}  // namespace lakeload
