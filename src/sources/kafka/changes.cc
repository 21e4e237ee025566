#include "sources/kafka/changes.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/array_primitive.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <thread>

#include "base/byte_buffer.h"
#include "base/text.h"
#include "base/threads.h"
#include "formats/debezium/change_rows.h"
#include "sources/files/planning/source_schema.h"
#include "types/merge.h"

namespace lakeload {
namespace {

// Of KafkaSchema.
enum Column : uint8_t { kKey, kValue, kTopic, kPartition, kOffset, kTimestamp };

// Gives the records of a stream one by one.
class RecordCursor {
 public:
  static Result<SourceParts> PartsOf(RowSource& records) {
    return records.Read({kKey, kValue, kTopic, kPartition, kOffset, kTimestamp});
  }

  explicit RecordCursor(StreamPtr stream) : stream_(std::move(stream)) {}

  // It lasts until the next call.
  Result<std::optional<ChangeRecord>> Next() {
    for (++row_; !batch_ || row_ >= batch_->num_rows(); row_ = 0) {
      batch_ = TRY(stream_->Next());
      if (!batch_) return std::nullopt;
    }
    ChangeRecord record{Padded(kValue, value_), Padded(kKey, key_), std::nullopt, At(kOffset).integer()};
    if (const Value time = At(kTimestamp); !time.is_null() && time.integer() >= 0) record.sent_micros = time.integer();
    return record;
  }

  [[nodiscard]] Failure FailHere(ErrorClass error_class, std::string_view why) const {
    return Fail(error_class, "Offset {} of {}-{}: {}", At(kOffset).integer(), At(kTopic).text(),
                At(kPartition).integer(), why);
  }

 private:
  [[nodiscard]] Value At(Column column) const { return ValueAt(*batch_->column(column), row_); }

  std::string_view Padded(Column column, ByteBuffer& room) const {
    room.Resize(0);
    room.Room(0);
    room.Append(static_cast<const arrow::BinaryArray&>(*batch_->column(column)).GetView(row_));
    return room.view();
  }

  StreamPtr stream_;
  BatchPtr batch_;
  int64_t row_ = 0;
  ByteBuffer key_;
  ByteBuffer value_;
};

Status Merge(const Schema& shown, Schema& columns) {
  for (const Field& field : shown) {
    const size_t slot = FindField(columns, field.name).value_or(columns.size());
    if (slot == columns.size()) columns.push_back({field.name});
    const std::optional<DataType> both = MergeTypes(columns[slot].type, field.type);
    if (!both) {
      return Fail("CANNOT_MERGE_SCHEMAS",
                  "The column {} is {} in one event and {} in another. Read them apart, with startingOffsets.",
                  QuoteName(field.name), columns[slot].type.ToSql(), field.type.ToSql());
    }
    columns[slot].type = *both;
  }
  return {};
}

Result<Schema> ColumnsIn(StreamPtr stream, const ReadOptions& options) {
  const ReadRequest request{.options = options};
  ChangeRows rows(request);
  RecordCursor cursor(std::move(stream));
  Schema columns;
  while (const std::optional<ChangeRecord> record = TRY(cursor.Next())) {
    const Result<ChangeRows::Outcome> outcome =
        rows.Survey(record->value, [&](const Schema& shown) { return Merge(shown, columns); });
    if (!outcome) return cursor.FailHere(outcome.error(), outcome.error().message);
  }
  return columns;
}

// What the threads of a read share. Only the statement's thread may give notices, so they wait for its end.
struct ChangeRead {
  ChangeRead(ReadRequest given, const Monitor& its_monitor) : request(std::move(given)), monitor(its_monitor) {}
  ChangeRead(const ChangeRead&) = delete;
  ChangeRead& operator=(const ChangeRead&) = delete;
  ~ChangeRead() {
    if (std::this_thread::get_id() != statement_thread) return;
    if (has_cut_time) monitor.Notice(Format("{}.", kCutTimesNote));
    if (dropped > 0) monitor.Notice(Format("Events that were dropped as malformed: {}.", dropped.load()));
  }

  const ReadRequest request;
  const Monitor& monitor;
  const std::thread::id statement_thread = std::this_thread::get_id();
  std::atomic<bool> has_cut_time = false;
  std::atomic<int64_t> dropped = 0;
};

class ChangeStream final : public BatchStream {
 public:
  ChangeStream(std::shared_ptr<ChangeRead> read, StreamPtr records)
      : read_(std::move(read)), cursor_(std::move(records)), rows_(read_->request) {}

  Result<BatchPtr> Next() override {
    constexpr size_t kMostBytes = 8 << 20;
    for (size_t bytes = 0; !has_ended_ && !rows_.is_full() && (bytes < kMostBytes || rows_.size() == 0);) {
      const std::optional<ChangeRecord> record = TRY(cursor_.Next());
      has_ended_ = !record;
      if (record) TRY(Add(*record));
      bytes += record ? record->value.size() : 0;
    }
    if (rows_.has_cut_time()) read_->has_cut_time = true;
    return rows_.size() == 0 ? nullptr : rows_.Finish();
  }

 private:
  Status Add(const ChangeRecord& record) {
    ReadFaults faults;
    const Result<ChangeRows::Outcome> outcome = rows_.Add(record, faults);
    if (!outcome) return cursor_.FailHere(outcome.error(), outcome.error().message);
    if (outcome == ChangeRows::Outcome::kNoJson)
      rows_.AddBroken("It is not a JSON object. The connector's value.converter must be JsonConverter.", faults);
    if (faults.empty()) return {};
    if (read_->request.options.faults.mode != ParserMode::kDropMalformed) {
      const ReadFault& fault = faults[0];
      const std::string column = fault.path.empty() ? "" : Format("In the column {}: ", QuoteName(fault.path[0]));
      return cursor_.FailHere(kMalformedRecord,
                              column + fault.why + " To pass over such events, set mode to 'DROPMALFORMED'.");
    }
    rows_.Pop();
    ++read_->dropped;
    return {};
  }

  std::shared_ptr<ChangeRead> read_;
  RecordCursor cursor_;
  ChangeRows rows_;
  bool has_ended_ = false;
};

Status LearnColumns(const KafkaPlanner& planner, const KafkaExtent& extent, const OffsetRanges& ranges,
                    Schema& columns) {
  const std::shared_ptr<RowSource> records = planner.Rows(extent, ranges, std::make_shared<std::atomic<int64_t>>());
  const SourceParts parts = TRY(RecordCursor::PartsOf(*records));
  std::vector<Result<Schema>> shown(parts.count);
  ParallelFor(parts.count, [&](size_t part) {
    shown[part] = parts.open(part).and_then(
        [&](StreamPtr stream) { return ColumnsIn(std::move(stream), planner.call().reading); });
  });
  for (Result<Schema>& each : shown) TRY(Merge(TRY(std::move(each)), columns));
  return {};
}

Status SampleColumns(const KafkaPlanner& planner, const KafkaExtent& extent, Schema& columns) {
  // The last records may all be tombstones.
  for (const int64_t count : {100, 100'000}) {
    OffsetRanges ranges;
    for (const auto& [source, end] : extent.latest)
      ranges.push_back({source, std::max(extent.earliest.at(source), end - count), end});
    if (columns.empty()) TRY(LearnColumns(planner, extent, ranges, columns));
  }
  if (!columns.empty() || planner.call().reading.schema.hints) return {};
  return Fail("UNABLE_TO_INFER_SCHEMA",
              "The topic has no change event in JSON that shows the table's columns. Wait for one, or give the columns "
              "in schemaHints. The connector's value.converter must be JsonConverter, with no ExtractNewRecordState.");
}

}  // namespace

Result<std::shared_ptr<RowSource>> ReadChanges(const KafkaPlanner& planner, const KafkaExtent& extent,
                                               const OffsetRanges& ranges, const std::shared_ptr<RowSource>& records,
                                               Schema& columns) {
  TRY(LearnColumns(planner, extent, ranges, columns));
  TRY(SampleColumns(planner, extent, columns));
  ReadRequest request{.options = planner.call().reading, .zone = planner.call().reading.text.zone};
  SourceSchema hinted;
  for (const Field& field : columns) hinted.columns.push_back({field.name, field.type});
  TRY(AddHintedAndSpecialColumns(request, hinted));
  request.columns = std::move(hinted.columns);
  for (const Field& field : ChangeColumns()) {
    if (!FindField(SchemaOf(request.columns), field.name)) request.columns.push_back({field.name, field.type});
  }
  const auto read = std::make_shared<ChangeRead>(std::move(request), planner.monitor());
  const SourceParts parts = TRY(RecordCursor::PartsOf(*records));
  const auto open = [read, records, parts](size_t part, std::span<const size_t> wanted) -> Result<StreamPtr> {
    return SelectColumns(std::make_unique<ChangeStream>(read, TRY(parts.open(part))), wanted);
  };
  return SourceFrom(SchemaOf(read->request.columns), TRY(records->EstimateRows()), parts.count, open);
}

}  // namespace lakeload
