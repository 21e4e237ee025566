#include "commands/session/result_rows.h"

#include <arrow/record_batch.h>

#include "commands/session/exchange_text.h"
#include "commands/session/rows.h"
#include "plan/held_rows.h"
#include "types/text/value_text.h"

namespace lakeload {
namespace {

class ResultRows final : public ResultSet {
 public:
  ResultRows(CommandResult result, const TimeZone& zone) : result_(std::move(result)), zone_(zone) {}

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
    ++rows_read_;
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

 private:
  [[nodiscard]] const Row& row() const { return result_.rows.at(rows_read_ - 1); }

  CommandResult result_;
  const TimeZone& zone_;
  DataType row_type_ = DataType::Struct(result_.schema);
  std::vector<ResultColumn> columns_ = ResultColumnsOf(result_.schema);
  size_t rows_read_ = 0;
};

}  // namespace

std::unique_ptr<ResultSet> ToResultSet(CommandResult result, const TimeZone& zone) {
  return std::make_unique<ResultRows>(std::move(result), zone);
}

}  // namespace lakeload
