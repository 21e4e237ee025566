#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include <algorithm>
#include "base/text.h"
#include "formats/csv/tokenizer.h"
#include "formats/text_window.h"

namespace lakeload {

struct CsvRecord {
  /// Offset in the block.
  uint32_t start = 0;
  /// Index among the block's fields.
  uint32_t first_field = 0;
  uint32_t fields = 0;
  /// The field, counted from 1, in which text follows the closing quote; 0 if none.
  uint32_t misquoted_field = 0;
};

/// How one file divides its lines into fields, beyond what the options say.
struct FieldSyntax {
  std::string separator = ",";
  /// A space after a separator is part of it.
  bool has_spaces = false;
  /// As in CsvDialect.
  bool escapes_unquoted = false;
};

/// Cuts a file into blocks of whole records, without its blank lines and comments, and fields into their values.
class CsvScanner {
 public:
  explicit CsvScanner(TextDeriver derive) : window_(std::move(derive)) {}

  Status Open(InputFile& file, const ReadOptions& options);
  /// Starts again at the beginning of a line.
  Status Seek(int64_t offset, const FieldSyntax& syntax);

  /// Moves to the next block, of about `bytes` and at most about `most_lines`. False at the end of the file.
  Result<bool> NextBlock(size_t bytes, size_t most_lines = SIZE_MAX);

  /// The caller may remove records.
  [[nodiscard]] std::vector<CsvRecord>& records() { return records_; }
  [[nodiscard]] const std::vector<CsvRecord>& records() const { return records_; }
  [[nodiscard]] TextWindow& window() { return window_; }
  [[nodiscard]] const CsvDialect& dialect() const { return dialect_; }

  [[nodiscard]] int64_t OffsetOf(const CsvRecord& record, size_t field = 0) const {
    return window_.offset() + FieldStart(record, field);
  }
  /// The offset of the line end that closes it.
  [[nodiscard]] int64_t EndOf(const CsvRecord& record) const {
    return window_.offset() + FieldEnd(record, record.fields - 1);
  }
  [[nodiscard]] std::string_view RawText(const CsvRecord& record) const {
    return Between(record.start, FieldEnd(record, record.fields - 1));
  }
  [[nodiscard]] std::string_view RawField(const CsvRecord& record, size_t field) const {
    return Between(FieldStart(record, field), FieldEnd(record, field));
  }
  [[nodiscard]] bool IsQuoted(const CsvRecord& record, size_t field) const {
    std::string_view raw = RawField(record, field);
    while (dialect_.trim_leading && raw.starts_with(' ')) raw.remove_prefix(1);
    return !raw.empty() && raw.front() == dialect_.quote;
  }
  /// Whether a field holds anything but spaces, or quotes around nothing.
  [[nodiscard]] bool IsFilled(const CsvRecord& record, size_t field) const {
    const std::string_view raw = RawField(record, field);
    if (raw.size() == 2 && raw[0] == dialect_.quote) return false;
    return !raw.empty() && (raw[0] != ' ' || raw.find_first_not_of(' ') != std::string_view::npos);
  }
  /// Whether more than one line end stands between an offset and the start of a later record of the block.
  [[nodiscard]] bool HasGap(int64_t end, const CsvRecord& next) const {
    const int64_t distance = OffsetOf(next) - end;
    return distance > 2 || (distance == 2 && next.start >= 2 && Between(next.start - 2, next.start) != "\r\n");
  }
  /// Whether the escapes in an unquoted field are all such as MySQL writes. Otherwise they are text, as in a path.
  [[nodiscard]] bool HasOnlyKnownEscapes(std::string_view raw) const;
  /// The offsets in the block of line ends inside fields, in order.
  [[nodiscard]] std::span<const uint32_t> inner_lines() const { return tokens_.inner_lines; }
  [[nodiscard]] bool IsLastBlock() const { return window_.at_end() && block_size_ == window_.text().size(); }
  /// A row of spaces or separators alone.
  [[nodiscard]] bool IsBlank(const CsvRecord& record) const {
    return record.fields == 1 ? Trim(RawText(record)).empty() : IsEmptyRow(record);
  }
  /// A row of separators alone, as spreadsheets save an empty one.
  [[nodiscard]] bool IsEmptyRow(const CsvRecord& record) const {
    const size_t separators = (record.fields - 1) * dialect_.separator.size();
    const std::string_view text = RawText(record);
    if (!has_spaces_) return text.size() == separators;
    return text.size() < separators + record.fields && text.size() - std::ranges::count(text, ' ') == separators;
  }

  /// The values of one field of the given records, NULL where one lacks it. They are padded, and valid until the next
  /// call.
  std::span<std::string_view> Column(std::span<const CsvRecord> records, size_t field);
  /// One value, likewise.
  std::string_view Cell(const CsvRecord& record, size_t field) { return Column({&record, 1}, field)[0]; }

 private:
  [[nodiscard]] uint32_t FieldEnd(const CsvRecord& record, size_t field) const {
    return tokens_.field_ends.As<uint32_t>()[record.first_field + field];
  }
  [[nodiscard]] uint32_t FieldStart(const CsvRecord& record, size_t field) const {
    return field == 0 ? record.start : FieldEnd(record, field - 1) + static_cast<uint32_t>(dialect_.separator.size());
  }
  [[nodiscard]] std::string_view Between(uint32_t start, uint32_t end) const { return {text_ + start, end - start}; }

  Status CheckIncompleteRecord();
  void ListRecords();
  void MarkMisquoted();
  std::string_view Unquote(std::string_view raw);
  std::string_view Unescape(std::string_view raw);
  std::string_view ApplyOptions(std::string_view raw, bool follows_separator);

  const ReadOptions* options_ = nullptr;
  TextWindow window_;
  CsvDialect dialect_;
  bool has_spaces_ = false;
  CsvTokens tokens_;
  const char* text_ = nullptr;
  size_t block_size_ = 0;
  std::vector<CsvRecord> records_;
  ByteBuffer cells_;
  ByteBuffer unescaped_;
  ByteBuffer empty_value_;
};

}  // namespace lakeload
