#include "commands/session/result_rows.h"

#include <arrow/record_batch.h>
#include <arrow/util/base64.h>

#include "base/text.h"
#include "commands/export/part_format.h"
#include "lakeload/parquet.h"
#include "lakeload/rows.h"
#include "plan/held_rows.h"
#include "types/text/datetime_text.h"
#include "types/text/value_text.h"

namespace lakeload {
namespace {

std::string ToExchangeText(const Value& value, const DataType& type);

// With milliseconds, or microseconds where those would lose digits.
std::string IsoTimestamp(int64_t micros) {
  constexpr int64_t kPerSecond = 1'000'000;
  const int64_t fraction = (micros % kPerSecond + kPerSecond) % kPerSecond;
  const std::string text = TimestampToText(micros);
  const std::string seconds = ReplaceAll(text.substr(0, text.find('.')), " ", "T");
  return fraction % 1000 == 0 ? Format("{}.{:03}", seconds, fraction / 1000) : Format("{}.{:06}", seconds, fraction);
}

// These two turn timestamps and the keys of maps into text, which JSON then takes as they are.
DataType WithTexts(const DataType& type, bool is_key) {
  if (is_key || type.Is(TypeKind::kTimestamp) || type.Is(TypeKind::kTimestampNtz)) return TypeKind::kString;
  if (!type.IsNested()) return type;
  Schema children = type.children();
  for (size_t i = 0; i < children.size(); ++i)
    children[i].type = WithTexts(children[i].type, type.Is(TypeKind::kMap) && i == 0);
  return type.WithChildren(std::move(children));
}

Value WithTexts(const Value& value, const DataType& type, bool is_key) {
  if (value.is_null()) return value;
  if (is_key || type.Is(TypeKind::kTimestamp) || type.Is(TypeKind::kTimestampNtz)) return ToExchangeText(value, type);
  if (!type.IsNested()) return value;
  Value::Items items = value.items();
  for (size_t i = 0; i < items.size(); ++i)
    items[i] = WithTexts(items[i], ItemType(type, i), type.Is(TypeKind::kMap) && i % 2 == 0);
  return Value(std::move(items));
}

// As ResultSet::ExchangeText, for a value that is not NULL.
std::string ToExchangeText(const Value& value, const DataType& type) {
  if (type.Is(TypeKind::kTimestamp)) return IsoTimestamp(value.integer()) + "Z";
  if (type.Is(TypeKind::kTimestampNtz)) return IsoTimestamp(value.integer());
  if (type.Is(TypeKind::kBinary)) return arrow::util::base64_encode(value.text());
  static const TimeZone kUtc;
  if (!type.IsNested()) return ValueToText(value, type, kUtc);
  std::string json;
  AppendValueJson(WithTexts(value, type, /*is_key=*/false), WithTexts(type, /*is_key=*/false), kUtc, json);
  return json;
}

class CallbackFile final : public OutputFile {
 public:
  explicit CallbackFile(std::function<Status(std::string_view)> write) : write_(std::move(write)) {}

  Status Append(std::string_view bytes) override { return write_(bytes); }
  Status Close() override { return {}; }

 private:
  std::function<Status(std::string_view)> write_;
};

Value Redacted(const Value& value, const DataType& type, const Redactor& redactor) {
  if (value.is_null()) return value;
  if (type.Is(TypeKind::kString)) return redactor.Redacted(value.text());
  if (!type.IsNested()) return value;
  Value::Items items;
  for (const Value& item : value.items()) items.push_back(Redacted(item, ItemType(type, items.size()), redactor));
  return Value(std::move(items));
}

class ResultRows final : public ResultSet {
 public:
  ResultRows(CommandResult result, const TimeZone& zone, const Redactor& redactor)
      : result_(std::move(result)), zone_(zone), redactor_(redactor) {}

  [[nodiscard]] const std::vector<ResultColumn>& columns() const override { return columns_; }

  Result<bool> Next() override {
    while (rows_read_ == result_.rows.size()) {
      BatchPtr batch = result_.stream ? TRY(result_.stream->Next()) : nullptr;
      if (!batch) {
        result_.stream.reset();
        return false;
      }
      result_.rows = TRY(ReadRows(*StreamOf({std::move(batch)})));
      rows_read_ = 0;
    }
    Row& next = result_.rows[rows_read_++];
    if (!redactor_.empty()) next = Redacted(Value(std::move(next)), row_type_, redactor_).items();
    return true;
  }

  [[nodiscard]] std::optional<std::string> Text(size_t column) const override {
    const Value& value = row().at(column);
    if (value.is_null()) return std::nullopt;
    return ValueToText(value, result_.schema[column].type, zone_);
  }

  [[nodiscard]] std::optional<std::string> ExchangeText(size_t column) const override {
    const Value& value = row().at(column);
    if (value.is_null()) return std::nullopt;
    return ToExchangeText(value, result_.schema[column].type);
  }

  [[nodiscard]] std::string Json() const override {
    std::string json;
    AppendValueJson(Value(row()), row_type_, zone_, json);
    return json;
  }

  Result<Rows> Keep() override {
    std::vector<BatchPtr> batches;
    if (!result_.rows.empty()) batches.push_back(TRY(BatchFromRows(result_.schema, result_.rows)));
    while (BatchPtr batch = result_.stream ? TRY(result_.stream->Next()) : nullptr) batches.push_back(std::move(batch));
    return Rows(HoldRows(result_.schema, std::move(batches)));
  }

  Status WriteParquet(std::unique_ptr<OutputFile> file) {
    TRY(CheckNamesDiffer(result_.schema));
    TRY(CheckParquetTypes(result_.schema));
    const std::unique_ptr<ParquetWriter> writer = TRY(ParquetWriter::Open(std::move(file), result_.schema));
    if (!result_.rows.empty()) TRY(writer->Write(*TRY(BatchFromRows(result_.schema, result_.rows))));
    while (const BatchPtr batch = result_.stream ? TRY(result_.stream->Next()) : nullptr) TRY(writer->Write(*batch));
    TRY(writer->Finish());
    return {};
  }

 private:
  [[nodiscard]] const Row& row() const { return result_.rows.at(rows_read_ - 1); }

  CommandResult result_;
  const TimeZone& zone_;
  const Redactor& redactor_;
  DataType row_type_ = DataType::Struct(result_.schema);
  std::vector<ResultColumn> columns_ = ResultColumnsOf(result_.schema);
  size_t rows_read_ = 0;
};

}  // namespace

std::vector<ResultColumn> ResultColumnsOf(const Schema& schema) {
  std::vector<ResultColumn> columns;
  columns.reserve(schema.size());
  for (const Field& field : schema) {
    columns.push_back({field.name, field.type.ToSql(), field.type.IsNumeric(), field.nullable,
                       ResultColumnsOf(field.type.children())});
  }
  return columns;
}

Status WriteParquet(ResultSet& rows, const std::function<Status(std::string_view)>& write) {
  auto* const own = dynamic_cast<ResultRows*>(&rows);
  if (own == nullptr) return Fail("UNSUPPORTED_FEATURE", "Only the result of a statement can be written as Parquet.");
  return own->WriteParquet(std::make_unique<CallbackFile>(write));
}

std::unique_ptr<ResultSet> ToResultSet(CommandResult result, const TimeZone& zone, const Redactor& redactor) {
  return std::make_unique<ResultRows>(std::move(result), zone, redactor);
}

}  // namespace lakeload
