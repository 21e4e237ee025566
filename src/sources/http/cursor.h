#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sources/http/repeats.h"

namespace lakeload {

/// A number or a time that rises with each change of a record.
struct CursorValue {
  enum class Kind : uint8_t { kNumber, kDate, kLocalTime, kTime };

  /// A time without a zone counts as UTC.
  static std::optional<CursorValue> Parse(std::string_view text);
  static CursorValue Time(int64_t micros) { return {Kind::kTime, micros}; }

  /// Rounded down to a whole number, day or second. A time has a `T` and, if it had a zone, is in UTC.
  [[nodiscard]] std::string ToText() const;
  [[nodiscard]] int64_t micros() const { return static_cast<int64_t>(millionths); }

  Kind kind = Kind::kNumber;
  /// Of one, or of a second.
  Int128 millionths = 0;
};

/// Picks the records that a stream lacks out of those that an API gives, and moves the position on.
class CursorFilter {
 public:
  /// `poll` and `records` must outlive it.
  static Result<CursorFilter> For(const ApiOptions& options, int64_t now_micros, ApiPoll& poll, Records& records);

  /// From where the API is to give records. Nothing for all.
  [[nodiscard]] std::optional<CursorValue> AskFrom() const;
  Status Take(std::string_view record);
  Status Finish();

 private:
  CursorFilter(ApiOptions options, ApiPoll& poll, Records& records)
      : options_(std::move(options)), poll_(poll), records_(records), repeats_(records) {}

  Result<std::optional<CursorValue>> CursorOf(const JsonNode& record);
  [[nodiscard]] Result<std::optional<CursorValue>> NextFloor() const;

  ApiOptions options_;
  ApiPoll& poll_;
  Records& records_;
  RepeatFilter repeats_;
  FieldPath path_;
  std::vector<std::string> keys_;
  int64_t now_micros_ = 0;
  // Lower records have been loaded, or are not wanted.
  std::optional<CursorValue> floor_;
  std::optional<CursorValue> highest_;
  // A type that holds each cursor so far as it is, and puts them in order. STRING if there is none.
  TypeKind type_ = TypeKind::kString;
};

/// The path that the option cursorColumn gives.
Result<FieldPath> CursorPath(const ApiOptions& options);

}  // namespace lakeload
