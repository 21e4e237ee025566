#include "results.h"

#include <algorithm>

#include "api.h"
#include "lakeload/csv_field.h"

namespace lakeload {
namespace {

constexpr int64_t kMostInlineBytes = 25 << 20;
constexpr int64_t kMostLinkedBytes = 128 << 20;
constexpr size_t kLinkedChunkBytes = 8 << 20;

void AppendCell(const std::optional<std::string>& text, ResultFormat format, std::string& out) {
  if (!text) {
    out += "null";
  } else if (format == ResultFormat::kCsv) {
    // The quotes tell the word from NULL.
    out += text == "null" ? R"("null")" : CsvField(text);
  } else if (std::ranges::all_of(*text, [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; })) {
    out.append("\"").append(*text) += '"';
  } else {
    out += JsonString(*text);
  }
}

std::string Line(size_t width, ResultFormat format, const std::function<std::optional<std::string>(size_t)>& cell) {
  std::string line = format == ResultFormat::kCsv ? "" : "[";
  for (size_t i = 0; i < width; ++i) AppendCell(cell(i), format, line.append(i > 0 ? "," : ""));
  line += format == ResultFormat::kCsv ? '\n' : ']';
  return line;
}

Error TooLarge(bool is_linked) {
  return {"RESULT_TOO_LARGE",
          is_linked ? "The result has more than 128 MiB. Select less, or set row_limit or byte_limit."
                    : "The result has more than 25 MiB. Select less, set row_limit or byte_limit, or use the "
                      "disposition EXTERNAL_LINKS."};
}

}  // namespace

Result<EncodedResult> EncodeResult(ResultSet& rows, const ResultRequest& request) {
  EncodedResult result{.columns = rows.columns()};
  const size_t width = result.columns.size();
  const bool is_json = request.format == ResultFormat::kJsonArray;
  while (true) {
    const Result<bool> has_row = rows.Next();
    if (!has_row) return std::unexpected(has_row.error());
    if (!*has_row) break;
    const std::string line = Line(width, request.format, [&](size_t i) { return rows.ExchangeText(i); });
    const int64_t byte_count = result.byte_count + std::ssize(line) + (is_json ? 1 : 0);
    result.is_truncated = result.row_count == request.row_limit || byte_count > request.byte_limit;
    if (result.is_truncated) break;
    if (byte_count > (request.is_linked ? kMostLinkedBytes : kMostInlineBytes))
      return std::unexpected(TooLarge(request.is_linked));
    if (result.chunks.empty() || (request.is_linked && result.chunks.back().bytes.size() >= kLinkedChunkBytes))
      result.chunks.push_back({.row_offset = result.row_count});
    ResultChunk& chunk = result.chunks.back();
    if (is_json) {
      chunk.bytes += chunk.row_count == 0 ? '[' : ',';
    } else if (result.row_count == 0) {
      chunk.bytes = Line(width, request.format, [&](size_t i) { return result.columns[i].name; });
    }
    chunk.bytes += line;
    ++chunk.row_count;
    ++result.row_count;
    result.byte_count = byte_count;
  }
  result.byte_count = 0;
  for (ResultChunk& chunk : result.chunks) {
    if (is_json) chunk.bytes += ']';
    chunk.bytes.shrink_to_fit();
    result.byte_count += std::ssize(chunk.bytes);
  }
  return result;
}

}  // namespace lakeload
