#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "flow/positioned_source.h"
#include "plan/reader_call.h"
#include "sources/database/cursor_ties.h"
#include "sources/database/read_database.h"
#include "types/calendar.h"
#include "types/text/datetime_text.h"
#include "types/text/quantity_text.h"

namespace lakeload {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RemoteValue, text, is_number)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Ties, count, hashes, columns, shape, cells)

namespace {

constexpr int kPositionVersion = 2;
constexpr int64_t kLookBackMicros = 600 * kMicrosPerSecond;
constexpr int64_t kLookBackNumber = 1000;
constexpr size_t kDateLength = 10;
constexpr size_t kTimeLength = 19;
constexpr std::string_view kInvalidCursor = "INVALID_CURSOR_COLUMNS";

// What the clock showed, for a value that starts as `2026-10-24 08:30:00` does.
std::optional<int64_t> LocalTimeOf(const RemoteValue& value) {
  if (value.is_number || value.text.size() < kDateLength || value.text[4] != '-') return std::nullopt;
  const std::optional<DatetimeText> time = ParseSqlTimestamp(value.text.substr(0, kTimeLength));
  const Parsed<int64_t> micros = time ? time->To(TypeKind::kTimestampNtz, {}) : std::unexpected(Misfit::kMalformed);
  return micros ? std::optional(*micros) : std::nullopt;
}

// The lowest value that a late transaction is expected to bring.
Result<RemoteValue> LookBackFrom(const RemoteValue& cursor, const std::optional<std::string>& stated) {
  if (const std::optional<int64_t> time = LocalTimeOf(cursor)) {
    const std::optional<int64_t> micros = stated ? (stated == "0" ? 0 : ParseDuration(*stated)) : kLookBackMicros;
    if (!micros) return Fail("INVALID_OPTIONS", "The cursor is a time, so lookBack must be one such as '1 hour'.");
    // As text, the space sorts before a `T`.
    const std::string earlier = TimestampToText(*time - *micros).substr(0, std::min(cursor.text.size(), kTimeLength));
    const size_t offset = std::min(cursor.text.find_first_of("+-", kTimeLength), cursor.text.size());
    return RemoteValue{earlier + (*micros > 0 || cursor.text.contains(' ') ? cursor.text.substr(offset) : "")};
  }
  const std::optional<NumberText> number = cursor.is_number ? NumberText::Parse(cursor.text) : std::nullopt;
  const Parsed<Int128> whole = number ? number->Unscaled(0, /*round=*/true) : std::unexpected(Misfit::kMalformed);
  if (!whole && stated) return Fail("INVALID_OPTIONS", "lookBack needs a cursor that is a time or a number.");
  if (!whole) return cursor;
  const std::optional<int64_t> distance = stated ? ParseCount(*stated) : kLookBackNumber;
  if (!distance) return Fail("INVALID_OPTIONS", "The cursor is a number, so lookBack must be a whole number.");
  return RemoteValue{DecimalToText(*whole - *distance - (number->has_point ? 1 : 0), 0), true};
}

// Finds, in one state of the database, what follows a position.
class Poll {
 public:
  Poll(const PlanContext& context, const ReadDatabaseCall& call, OpenRemoteTable opened, nlohmann::json position,
       std::optional<std::string> settled_time)
      : context_(context),
        call_(call),
        opened_(std::move(opened)),
        position_(std::move(position)),
        settled_time_(std::move(settled_time)) {}

  Result<PositionedRows> Run() {
    cursor_ = TRY(ColumnNamed(call_.cursor, kInvalidCursor));
    quoted_ = database_.Quote(cursor_.name);
    const DataType& type = cursor_.type;
    if (!type.IsNumeric() && !type.IsDatetime() && !type.Is(TypeKind::kString))
      return Fail(kInvalidCursor, "The cursor must be a number, a time or a text, but it is {}.", type.ToSql());
    if (type.IsFloating() && call_.keys.empty())
      return Fail(kInvalidCursor, "A {} cannot be compared exactly, so as a cursor it needs primaryKeys.",
                  type.ToSql());
    TRY(CheckPosition());
    if (position_["version"] == 1) KeepFormerSpellings();
    if (position_.contains("cursor")) last_ = position_["cursor"].get<RemoteValue>();
    TRY(call_.keys.empty() ? FindAppended() : FindChanged());
    PositionedRows next{.position = position_.dump(),
                        .progress = {.source = Format("DatabaseSource[{}, {}]", call_.connection.name,
                                                      call_.query.empty() ? table_.name : "query")},
                        .rows_read = rows_.count};
    next.rows = DatabaseSource(context_, call_, opened_, rows_);
    return next;
  }

  // Those that Run left for a later poll.
  [[nodiscard]] int64_t waiting_rows() const { return waiting_rows_; }

 private:
  [[nodiscard]] Result<RemoteColumn> ColumnNamed(const std::string& name, ErrorClass error_class) const {
    const Schema schema = table_.ToSchema();
    if (const std::optional<size_t> slot = FindField(schema, name)) return table_.columns[*slot];
    return Fail(error_class, "{} has no column {}.{}", table_.name, QuoteName(name),
                Suggestion(name, FieldNames(schema)));
  }

  Status CheckPosition() {
    const nlohmann::json source = {call_.query.empty() ? ToLower(NameKey(call_.table)) : call_.query,
                                   ToLower(cursor_.name)};
    if (is_first_) position_ = {{"version", kPositionVersion}, {"source", source}};
    if (position_.contains("source") && position_["version"] > kPositionVersion)
      return Fail("UNSUPPORTED_FEATURE.POSITION_VERSION", "A later Lakeload stored this stream's cursor. Upgrade.");
    if (position_["source"] == source && (!call_.keys.empty() || is_first_ || position_.contains("nulls"))) return {};
    return Fail("STREAM_SOURCE_CHANGED",
                "This stream has so far read another table, or by another cursor, or with primaryKeys. Start over with "
                "CREATE OR REPLACE, or with a new table and checkpoint.");
  }

  // Otherwise the rows that the stream has loaded would look changed, and their keys new.
  void KeepFormerSpellings() {
    for (RemoteColumn& column : opened_.table.columns) {
      if (!column.former_expression.empty()) column.expression = column.former_expression;
    }
  }

  [[nodiscard]] Result<std::string> Compared(std::string_view operation, const RemoteValue& value) const {
    return Format("{} {} {}", quoted_, operation, TRY(RemoteDatabase::Literal(value)));
  }
  [[nodiscard]] std::string Where(std::string_view condition) const {
    return condition.empty() ? table_.name : Format("{} WHERE {}", table_.name, condition);
  }

  [[nodiscard]] bool IsTime(const RemoteValue& value) const { return cursor_.type.IsDatetime() || LocalTimeOf(value); }

  static RemoteValue SpelledLike(const RemoteValue& sample, int64_t micros) {
    std::string text = TimestampToText(micros);
    if (sample.text.find('T') == kDateLength) text[kDateLength] = 'T';
    return {text};
  }

  // A row that is dated ahead, or after the start of an open transaction, would hide those that have yet to commit. So
  // it waits.
  Result<std::optional<RemoteValue>> HighestToAppend(const std::string& above) {
    std::optional<RemoteValue> highest = TRY(database_.Highest(cursor_, Where(above)));
    if (!highest || !IsTime(*highest)) return highest;
    // Where the database cannot tell the time, its values may be in any zone.
    constexpr int64_t kWidestOffset = 14 * kMicrosPerHour;
    const RemoteValue limit = settled_time_ && cursor_.type.IsTimestamp()
                                  ? RemoteValue{*settled_time_}
                                  : SpelledLike(*highest, context_.env.clock.NowMicros() + kWidestOffset);
    const std::string start = above + " AND ";
    waiting_rows_ = TRY(database_.Count(Where(start + TRY(Compared(">", limit)))));
    if (waiting_rows_ == 0) return highest;
    return database_.Highest(cursor_, Where(start + TRY(Compared("<=", limit))));
  }

  // Without keys no row may be read twice, so the rows that share the last value are told apart by their content.
  Status FindAppended() {
    const std::string above = last_ ? TRY(Compared(">", *last_)) : database_.HasValue(cursor_);
    const std::optional<RemoteValue> highest = TRY(HighestToAppend(above));
    const TiedRows nulls = TRY(TiedRows::Read(opened_, quoted_ + " IS NULL"));
    if (!is_first_) rows_.held = TRY(nulls.NotAmong(position_["nulls"].get<Ties>()));
    position_["nulls"] = nulls.ToTies();
    // Their number tells nothing: a new row may have taken the place of one that was deleted or has moved on.
    // But where the cursor is the table's own key, a row with that value is the same row.
    if (last_ && !std::ranges::contains(table_.unique_keys, std::vector{cursor_.name})) {
      const TiedRows tied = TRY(TiedRows::Read(opened_, TRY(Compared("=", *last_))));
      rows_.held.append_range(TRY(tied.NotAmong(position_["ties"].get<Ties>())));
      position_["ties"] = tied.ToTies();
    }
    if (is_first_) rows_.from = Where(quoted_ + " IS NULL");
    if (!highest) return {};
    position_["cursor"] = *highest;
    position_["ties"] = TRY(TiedRows::Read(opened_, TRY(Compared("=", *highest)))).ToTies();
    const std::string upto = TRY(Compared("<=", *highest));
    rows_.from = is_first_ ? Format("{} OR {}", *rows_.from, upto) : Where(above + " AND " + upto);
    return {};
  }

  // With keys a row may be read any number of times, so the cursor errs on the low side.
  Status FindChanged() {
    std::optional<RemoteValue> highest = TRY(database_.Highest(cursor_, table_.name));
    // A row that is dated ahead would hide all changes until then.
    if (highest && IsTime(*highest)) {
      const RemoteValue now =
          settled_time_ ? RemoteValue{*settled_time_} : SpelledLike(*highest, context_.env.clock.NowMicros());
      highest = TRY(database_.Highest(cursor_, Where(TRY(Compared("<=", now)))));
    }
    for (const char* key : {"nulls", "ties", "cursor"}) position_.erase(key);
    if (highest) position_["cursor"] = *highest;
    // So that a wrong option fails at the first refresh.
    if (highest) TRY(LookBackFrom(*highest, call_.look_back));
    const std::string recent =
        last_ ? Format("({} OR {} IS NULL)", TRY(Compared(">=", TRY(LookBackFrom(*last_, call_.look_back)))), quoted_)
              : "1 = 1";
    rows_.from = TRY(LatestOfEachKey(recent));
    return {};
  }

  // A table may hold several versions of a row. To find the latest costs a sort of the whole table.
  Result<std::string> LatestOfEachKey(const std::string& recent) {
    std::vector<std::string> names;
    std::vector<std::string> quoted;
    for (const std::string& key : call_.keys) {
      names.push_back(TRY(ColumnNamed(key, "UNRESOLVED_COLUMN.WITH_SUGGESTION")).name);
      quoted.push_back(database_.Quote(names.back()));
    }
    const auto is_among_keys = [&](const std::vector<std::string>& unique) {
      return std::ranges::all_of(unique, [&](const std::string& name) { return std::ranges::contains(names, name); });
    };
    if (std::ranges::any_of(table_.unique_keys, is_among_keys)) return Where(recent);
    const std::string keys = Join(quoted, ", ");
    const auto count_repeats = [&](const std::string& rows) {
      return database_.Count(Format("(SELECT 1 AS one FROM {} GROUP BY {} HAVING count(*) > 1) repeated", rows, keys));
    };
    if (!position_.contains("hasVersions") && TRY(count_repeats(Where(recent))) == 0) return Where(recent);
    position_["hasVersions"] = true;
    std::string latest = Format(
        "(SELECT t.*, rank() OVER (PARTITION BY {0} ORDER BY CASE WHEN {1} IS NULL THEN 1 ELSE 0 END, {1} DESC) AS "
        "lakeload_rank FROM {2} t) ranked WHERE lakeload_rank = 1 AND {3}",
        keys, quoted_, table_.name, recent);
    if (const int64_t repeats = TRY(count_repeats(latest)); repeats > 0) {
      return Fail(
          "DUPLICATE_KEY",
          "For {} of its keys, {} has several rows with the same latest {}. Add the columns that tell them apart "
          "to primaryKeys, or leave primaryKeys out to append.",
          repeats, table_.name, quoted_);
    }
    return latest;
  }

  const PlanContext& context_;
  const ReadDatabaseCall& call_;
  OpenRemoteTable opened_;
  RemoteDatabase& database_ = *opened_.database;
  const RemoteTable& table_ = opened_.table;
  nlohmann::json position_;
  std::optional<std::string> settled_time_;
  bool is_first_ = position_.empty();
  RemoteColumn cursor_;
  std::string quoted_;
  std::optional<RemoteValue> last_;
  RemoteRows rows_;
  int64_t waiting_rows_ = 0;
};

class DatabaseStream final : public PositionedSource {
 public:
  DatabaseStream(const FlowContext& context, ReadDatabaseCall call)
      : PositionedSource(context), call_(std::move(call)) {}

  [[nodiscard]] std::vector<std::string> keys() const override { return call_.keys; }

 private:
  Status Survey(const Snapshot& /*table*/) override { return {}; }

  // Asked in a session of its own, before the one that reads. That one sees a snapshot, and so would miss a
  // transaction that ends just after it.
  [[nodiscard]] Result<std::optional<std::string>> SettledTime() const {
    const PlanContext& planning = context().planning;
    return TRY(RemoteDatabase::Open(call_.connection, planning.session.zone, planning.monitor))->SettledTime();
  }

  void NoticeWaiting(int64_t rows) {
    if (rows == 0 || std::exchange(has_noticed_, true)) return;
    context().planning.monitor.Notice(Format(
        "Rows left for a later refresh, as their {} lies in the future or after the start of an open transaction: {}. "
        "With primaryKeys, no row waits.",
        QuoteName(call_.cursor), rows));
  }

  Result<std::optional<PositionedRows>> RowsAfter(const std::string& position, BatchScope /*scope*/) override {
    // Otherwise a busy database would keep a refresh from ending.
    EndAfterBatch();
    const std::optional<std::string> settled_time = TRY(SettledTime());
    return Catching("DELTA_STATE_RECOVER_ERROR", "The stream's stored cursor is damaged",
                    [&]() -> Result<PositionedRows> {
                      Poll poll(context().planning, call_, TRY(OpenRemoteTable::Open(context().planning, call_)),
                                nlohmann::json::parse(position), settled_time);
                      PositionedRows rows = TRY(poll.Run());
                      NoticeWaiting(poll.waiting_rows());
                      return rows;
                    });
  }

  ReadDatabaseCall call_;
  bool has_noticed_ = false;
};

}  // namespace

Result<std::unique_ptr<FlowSource>> OpenDatabaseStream(const FlowContext& context, const Input& input) {
  const Expr& call = CallOf(input.relation);
  ReadDatabaseCall read = TRY(BindReadDatabaseCall(context.planning.With(input.resolver), input.source, call));
  if (read.cursor.empty()) {
    return input.source.FailAt(call.span, kInvalidCursor,
                               "A stream needs cursorColumn, a column that rises with each change. Without one, use a "
                               "materialized view.");
  }
  if (read.look_back && read.keys.empty())
    return input.source.FailAt(call.span, "INVALID_OPTIONS", "lookBack reads rows again, so it needs primaryKeys.");
  return std::make_unique<DatabaseStream>(context, std::move(read));
}

}  // namespace lakeload
