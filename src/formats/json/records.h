#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "formats/file_reader.h"
#include "formats/text_window.h"

namespace lakeload {

/// Where the object, array or string that `text` starts with ends. It does not check all of the grammar.
struct JsonExtent {
  enum class Outcome : uint8_t { kClosed, kBroken, kCutOff, kTooDeep };

  Outcome outcome = Outcome::kCutOff;
  size_t size = 0;

  static JsonExtent Of(std::string_view text, const JsonOptions& options);
};

/// Standard JSON for a record that uses what the options allow beyond it. Nothing if it uses none of that.
std::optional<std::string> ToStandardJson(std::string_view record, const JsonOptions& options);

/// The first escape such as `\ud83d` that lacks the other half of its surrogate pair. Empty if there is none.
std::string_view FindHalfSurrogate(std::string_view text);

Failure TooDeepFailure();

/// The texts are padded, and valid until the next block.
class JsonRecordHandler {
 public:
  virtual ~JsonRecordHandler() = default;

  /// False, with no effect, unless the text is one whole object.
  virtual Result<bool> TakeRecord(std::string_view text) = 0;
  /// For text that TakeRecord has refused, or that is no object.
  virtual void TakeBroken(std::string_view text) = 0;
  [[nodiscard]] virtual bool IsFull() const = 0;
};

/// Finds the objects of a file: on lines of their own, pretty-printed, in arrays of any size, or all of these.
class JsonRecords {
 public:
  /// The file and the options must outlive their use.
  Status Open(InputFile& file, const ReadOptions& options, const ByteRange& range);
  /// Hands over the next records, at least one. False at the end of the range.
  Result<bool> NextBlock(JsonRecordHandler& handler);

  [[nodiscard]] const ReadSummary& summary() const { return summary_; }
  /// Of a text in the current block.
  Result<int64_t> LineOf(std::string_view record) { return window_.LineOf(record); }
  [[nodiscard]] int64_t OffsetOf(std::string_view record) const {
    return window_.offset() + (record.begin() - window_.text().begin());
  }

 private:
  [[nodiscard]] size_t LineSize(std::string_view text) const;
  std::optional<size_t> SkipSeparators(std::string_view text);
  [[nodiscard]] size_t BrokenSize(std::string_view text, const JsonExtent& extent) const;
  Result<size_t> TakeOne(std::string_view text, JsonRecordHandler& handler);
  Result<size_t> TakeAll(JsonRecordHandler& handler);
  Status GuessFirstRecord(int64_t begin);

  const ReadOptions* options_ = nullptr;
  TextWindow window_;
  ReadSummary summary_;
  int64_t range_end_ = INT64_MAX;
  size_t block_size_ = 0;
  // What stands before the next record on its line, if that is only space.
  std::optional<std::string> indentation_;
  bool in_array_ = false;
  // The last record had its line to itself.
  bool by_lines_ = false;
  bool done_ = true;
};

}  // namespace lakeload
