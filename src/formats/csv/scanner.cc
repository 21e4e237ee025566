#include "formats/csv/scanner.h"

#include <algorithm>
#include <bit>

#include "base/byte_masks.h"
#include "base/text.h"
#include "formats/file_reader.h"

namespace lakeload {
namespace {

// Bounds the memory of a block, and is far above the limit on columns.
constexpr size_t kMostFieldsPerBlock = 1 << 19;
constexpr std::string_view kSpaces = " \t";

}  // namespace

Status CsvScanner::Open(InputFile& file, const ReadOptions& options) {
  options_ = &options;
  const CsvOptions& csv = options.csv;
  dialect_ = {.quote = csv.quote,
              .escape = csv.escape == csv.quote ? std::nullopt : csv.escape,
              .comment = csv.comment,
              .line_end = options.line_end,
              .trim_leading = csv.trim_leading};
  empty_value_.Resize(0);
  empty_value_.Room(0);
  empty_value_.Append(csv.empty_value);
  block_size_ = 0;
  return window_.Open(file, options);
}

Status CsvScanner::Seek(int64_t offset, const FieldSyntax& syntax) {
  dialect_.separator = syntax.separator;
  dialect_.trim_leading = options_->csv.trim_leading || syntax.has_spaces;
  dialect_.escapes_unquoted = syntax.escapes_unquoted;
  has_spaces_ = syntax.has_spaces;
  block_size_ = 0;
  records_.clear();
  return window_.Seek(offset);
}

Result<bool> CsvScanner::NextBlock(size_t bytes, size_t most_lines) {
  records_.clear();
  for (size_t wanted = bytes; records_.empty();) {
    window_.Consume(std::exchange(block_size_, 0));
    if (window_.text().size() <= wanted / 2) TRY(window_.Extend(wanted));
    const std::string_view text = window_.text();
    if (text.empty()) return false;
    text_ = text.begin();
    TokenizeCsv(text, dialect_, most_lines, kMostFieldsPerBlock, tokens_);
    if (tokens_.line_ends.size() == 0) {
      TRY(CheckIncompleteRecord());
      TRY(window_.Extend(std::min(text.size(), kMaxRecordBytes + 1 - text.size())));
      continue;
    }
    block_size_ = tokens_.field_ends.As<uint32_t>()[tokens_.line_ends.As<uint32_t>().back()] + 1;
    TRY(window_.CheckEncoding(block_size_));
    ListRecords();
  }
  MarkMisquoted();
  return true;
}

Status CsvScanner::CheckIncompleteRecord() {
  const size_t fields = tokens_.field_ends.As<uint32_t>().size() + 1;
  if (fields > kMaxColumns) {
    return window_.FailAt(window_.offset(), "TOO_MANY_COLUMNS",
                          Format(": the record has over {} columns, which is the limit.", kMaxColumns));
  }
  if (!window_.at_end() && window_.text().size() <= kMaxRecordBytes) return {};
  TRY(window_.CheckEncoding(window_.at_end() ? window_.text().size() : 0));
  if (!tokens_.ends_in_quotes && window_.at_end()) {
    return window_.FailAt(window_.offset(), kUnfinishedRecord,
                          ": the file ends in an escape. If that is ordinary text, leave out the option escape.");
  }
  if (!tokens_.ends_in_quotes) {
    return window_.FailAt(
        window_.offset(), "RECORD_TOO_LARGE",
        ": the record is over 256 MiB, which is the limit. If lines end in another way, set lineSep.");
  }
  const int64_t field_start = window_.offset() + (fields > 1 ? tokens_.field_ends.As<uint32_t>().back() : 0);
  return window_.FailAt(
      field_start, kUnfinishedRecord,
      Format(", column {}: a quote opens here and is not closed{}. Close it; or set quote to '' if quotes are "
             "ordinary text, or escape to '\\\\' if a backslash escapes them.",
             fields, window_.at_end() ? "" : " within 256 MiB, the limit for a record"));
}

void CsvScanner::ListRecords() {
  const std::span<const uint32_t> ends = tokens_.field_ends.As<uint32_t>();
  CsvRecord record;
  for (const uint32_t last_field : tokens_.line_ends.As<uint32_t>()) {
    record.fields = last_field + 1 - record.first_field;
    if (ends[last_field] > record.start && text_[record.start] != dialect_.comment) records_.push_back(record);
    record = {.start = ends[last_field] + 1, .first_field = last_field + 1};
  }
}

void CsvScanner::MarkMisquoted() {
  const std::span<const uint32_t> ends = tokens_.field_ends.As<uint32_t>();
  for (const uint32_t quote : tokens_.early_quotes) {
    if (quote >= block_size_) break;
    const auto end = std::ranges::lower_bound(ends, quote);
    if (Between(quote + 1, *end).find_first_not_of(kSpaces) == std::string_view::npos) continue;
    CsvRecord& record = *std::prev(std::ranges::upper_bound(records_, quote, {}, &CsvRecord::start));
    if (record.misquoted_field == 0)
      record.misquoted_field = static_cast<uint32_t>(end - ends.begin()) - record.first_field + 1;
  }
}

std::string_view CsvScanner::Unquote(std::string_view raw) {
  const char quote = raw.front();
  const std::string_view inner = raw.substr(1, raw.rfind(quote) - 1);
  if (!tokens_.has_escapes || (!dialect_.escape && !inner.contains(quote))) return inner;
  const char escape = dialect_.escape.value_or(quote);
  char* const start = unescaped_.Room(0);
  char* out = start;
  for (size_t i = 0; i < inner.size(); ++i) {
    // Up to the next quote or escape. Both texts are padded.
    const char* const next = inner.begin() + i;
    const size_t plain = std::min<size_t>(std::countr_zero(BytesOf(next, quote) | BytesOf(next, escape) | (1U << 31)),
                                          inner.size() - i - 1);
    std::memcpy(out, next, kMaskBytes);
    out += plain;
    i += plain;
    const bool escapes = (inner[i] == quote || inner[i] == escape) && i + 1 < inner.size() &&
                         (inner[i + 1] == quote || inner[i + 1] == inner[i]);
    *out++ = inner[escapes ? ++i : i];
  }
  unescaped_.Resize(unescaped_.size() + static_cast<size_t>(out - start));
  return {start, out};
}

bool CsvScanner::HasOnlyKnownEscapes(std::string_view raw) const {
  const char escape = dialect_.escape.value_or('\\');
  for (size_t at = raw.find(escape); at != std::string_view::npos; at = raw.find(escape, at + 2)) {
    if (at + 1 == raw.size()) return false;
    const char next = raw[at + 1];
    const bool is_null = next == 'N' && raw.size() == 2;
    if (!is_null && next != escape && next != '0' && next != dialect_.separator[0] && next != dialect_.quote &&
        !window_.IsLineEnd(next))
      return false;
  }
  return true;
}

std::string_view CsvScanner::Unescape(std::string_view raw) {
  const char escape = dialect_.escape.value_or('\\');
  const bool is_null_mark = raw.size() == 2 && raw[1] == 'N';
  if (!raw.contains(escape) || is_null_mark || !HasOnlyKnownEscapes(raw)) return raw;
  char* const start = unescaped_.Room(0);
  char* out = start;
  for (size_t i = 0; i < raw.size(); ++i) {
    const bool is_escape = raw[i] == escape;
    if (is_escape) ++i;
    *out++ = is_escape && raw[i] == '0' ? '\0' : raw[i];
  }
  unescaped_.Resize(unescaped_.size() + static_cast<size_t>(out - start));
  return {start, out};
}

std::string_view CsvScanner::ApplyOptions(std::string_view raw, bool follows_separator) {
  const CsvOptions& csv = options_->csv;
  const size_t spaces = dialect_.trim_leading ? std::min(raw.size(), raw.find_first_not_of(kSpaces)) : 0;
  if (csv.trim_leading || (spaces < raw.size() && raw[spaces] == dialect_.quote)) {
    raw.remove_prefix(spaces);
  } else if (has_spaces_ && follows_separator && raw.starts_with(' ')) {
    raw.remove_prefix(1);
  }
  if (csv.trim_trailing) raw = raw.substr(0, raw.find_last_not_of(kSpaces) + 1);
  if (raw.empty()) return {};
  if (raw.front() != dialect_.quote) {
    if (raw == options_->null_value) return {};
    return dialect_.escapes_unquoted ? Unescape(raw) : raw;
  }
  std::string_view value = Unquote(raw);
  if (value.empty()) value = empty_value_.view();
  return value == options_->null_value ? std::string_view() : value;
}

std::span<std::string_view> CsvScanner::Column(std::span<const CsvRecord> records, size_t field) {
  auto* const cells = cells_.Room<std::string_view>(records.size());
  // Room for the whole block, so that values do not move while the column is gathered.
  unescaped_.Resize(0);
  if (tokens_.has_escapes) unescaped_.Room(block_size_);
  const CsvOptions& csv = options_->csv;
  if (options_->null_value || dialect_.trim_leading || dialect_.escapes_unquoted || csv.trim_trailing ||
      !csv.empty_value.empty()) {
    for (size_t row = 0; row < records.size(); ++row)
      cells[row] = ApplyOptions(field < records[row].fields ? RawField(records[row], field) : "", field > 0);
    return {cells, records.size()};
  }
  const uint32_t* const ends = tokens_.field_ends.As<uint32_t>().data() + field;
  const char* const text = text_;
  const auto separator_size = static_cast<uint32_t>(dialect_.separator.size());
  // No byte has this value.
  const int quote = tokens_.has_quotes && dialect_.quote ? *dialect_.quote : 0x100;
  const auto set = [&](std::string_view& cell, uint32_t start, uint32_t end) __attribute__((always_inline)) {
    // Masking, unlike a condition, costs nothing where empty fields come at random.
    const uintptr_t address = reinterpret_cast<uintptr_t>(text + start) & -uintptr_t{end != start};
    cell = {reinterpret_cast<const char*>(address), end - start};  // NOLINT(performance-no-int-to-ptr)
    if (text[start] == quote) [[unlikely]]
      cell = Unquote(cell);
  };
  for (size_t row = 0; field == 0 && row < records.size(); ++row)
    set(cells[row], records[row].start, ends[records[row].first_field]);
  for (size_t row = 0; field > 0 && row < records.size(); ++row) {
    const uint32_t* end = ends + records[row].first_field;
    if (field < records[row].fields) [[likely]] {
      set(cells[row], end[-1] + separator_size, *end);
    } else {
      cells[row] = {};
    }
  }
  return {cells, records.size()};
}

}  // namespace lakeload
