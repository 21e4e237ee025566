#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "formats/debezium/connect_schema.h"
#include "formats/json/cursor.h"
#include "types/time_zone.h"
#include "types/value.h"

namespace lakeload {

/// The text of the value that comes next, which is passed over. Nothing if it is malformed.
std::optional<std::string_view> TakeJson(JsonCursor& in);

/// Reads the values of payloads.
class ConnectValueReader {
 public:
  /// `zone` is that of timestamps which have none.
  explicit ConnectValueReader(const TimeZone& zone) : zone_(zone) {}

  /// `json` is padded and well-formed. An error's message is a sentence about the value.
  Result<Value> Read(std::string_view json, const ConnectField& field, const DataType& to);
  /// The value as plain JSON, for the rescued data. One that cannot be read stays as it is.
  std::string Decoded(std::string_view json, const ConnectField& field);
  /// Whether it is what Debezium sends in place of a large value that an update has left as it was.
  bool IsUnavailable(std::string_view json, const ConnectField& field);

  /// A timestamp had digits below a microsecond, which TIMESTAMP lacks.
  bool has_cut_time = false;

 private:
  Result<Value> ReadNext(const ConnectField& field);
  Result<Value> ReadNested(const JsonCursor::Token& start, const ConnectField& field);
  Result<Value> ReadVariableDecimal();
  Result<Value> ReadTimestamp(const JsonCursor::Token& token, const ConnectField& field, const DataType& to);

  JsonOptions options_;
  JsonCursor in_{options_};
  const TimeZone& zone_;
};

/// StoreValue, for any two types.
Result<Value> StoreIfPossible(const Value& value, const DataType& from, const DataType& to, const TimeZone& zone);

}  // namespace lakeload
