#include "output.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <functional>
#include <string_view>
#include <system_error>

#include "lakeload/csv_field.h"
#include "lakeload/parquet.h"
#include "terminal_text.h"

namespace lakeload {
namespace {

std::unexpected<Error> WriteFailure() {
  return std::unexpected(Error{"IO_ERROR", "The statement ran, but its result cannot be written to standard output: " +
                                               std::generic_category().message(errno) + "."});
}

Status WriteLine(std::string line) {
  line += '\n';
  if (std::fwrite(line.data(), 1, line.size(), stdout) != line.size()) return WriteFailure();
  return {};
}

Status ForEachRow(ResultSet& result, const std::function<Status()>& visit) {
  while (true) {
    const Result<bool> has_row = result.Next();
    if (!has_row) return std::unexpected(has_row.error());
    if (!*has_row) return {};
    if (Status visited = visit(); !visited) return visited;
  }
}

Status PrintCsv(ResultSet& result) {
  const auto write_record = [&](const std::function<std::optional<std::string>(size_t)>& field) {
    std::string line;
    for (size_t i = 0; i < result.columns().size(); ++i) line += (i > 0 ? "," : "") + CsvField(field(i));
    return WriteLine(std::move(line));
  };
  return write_record([&](size_t i) { return result.columns()[i].name; }).and_then([&] {
    // Nested values are JSON.
    const auto field = [&](size_t i) {
      return result.columns()[i].children.empty() ? result.Text(i) : result.ExchangeText(i);
    };
    return ForEachRow(result, [&] { return write_record(field); });
  });
}

// Holds back a page of rows to size the columns by, so memory does not grow with the result.
class TablePrinter {
 public:
  explicit TablePrinter(const std::vector<ResultColumn>& columns) : columns_(columns) {
    for (const ResultColumn& column : columns) {
      header_.push_back(ForTerminal(column.name));
      widths_.push_back(header_.back().width);
    }
  }

  Status Add(const ResultSet& result) {
    if (page_.size() == kPageRows) {
      if (Status printed = PrintPage(); !printed) return printed;
    }
    Line& line = page_.emplace_back();
    for (size_t i = 0; i < columns_.size(); ++i) {
      line.push_back(ForTerminal(result.Text(i).value_or("NULL")));
      widths_[i] = std::max(widths_[i], std::min(line.back().width, kWidestPadding));
    }
    return {};
  }

  Status PrintPage() {
    std::string rule = "+";
    for (const size_t width : widths_) rule += std::string(width + 2, '-') + "+";
    std::string text = rule + "\n" + Render(header_) + rule;
    if (!page_.empty()) text += "\n";
    for (const Line& line : page_) text += Render(line);
    if (!page_.empty()) text += rule;
    page_.clear();
    return WriteLine(std::move(text));
  }

 private:
  using Line = std::vector<TerminalText>;

  static constexpr size_t kPageRows = 1000;
  // A longer value is printed whole, but the other rows are not padded to match it.
  static constexpr size_t kWidestPadding = 400;

  [[nodiscard]] std::string Render(const Line& line) const {
    std::string text = "|";
    for (size_t i = 0; i < line.size(); ++i) {
      const std::string padding(widths_[i] - std::min(widths_[i], line[i].width), ' ');
      text += " " + (columns_[i].is_numeric ? padding + line[i].text : line[i].text + padding) + " |";
    }
    return text + "\n";
  }

  const std::vector<ResultColumn>& columns_;
  Line header_;
  std::vector<size_t> widths_;
  std::vector<Line> page_;
};

Status PrintRows(ResultSet& result, OutputFormat format) {
  if (format == OutputFormat::kCsv) return PrintCsv(result);
  if (format == OutputFormat::kJsonLines) return ForEachRow(result, [&] { return WriteLine(result.Json()); });
  TablePrinter table(result.columns());
  return ForEachRow(result, [&] { return table.Add(result); }).and_then([&] { return table.PrintPage(); });
}

}  // namespace

Status PrintResult(ResultSet& result, OutputFormat format) {
  Status printed = PrintRows(result, format);
  if (printed && std::fflush(stdout) != 0) return WriteFailure();
  return printed;
}

Status LastParquetResult::Keep(ResultSet& result) {
  const auto failure = [] {
    return std::unexpected(Error{"IO_ERROR", "The statement ran, but its result cannot be kept in a temporary file: " +
                                                 std::generic_category().message(errno) + "."});
  };
  file_.reset(std::tmpfile());
  if (!file_) return failure();
  return WriteParquet(result, [&](std::string_view bytes) -> Status {
    if (std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) != bytes.size()) return failure();
    return {};
  });
}

Status LastParquetResult::Print() const {
  if (!file_) return {};
  if (std::fseek(file_.get(), 0, SEEK_SET) != 0) return WriteFailure();
  std::array<char, 65536> block{};
  while (const size_t count = std::fread(block.data(), 1, block.size(), file_.get())) {
    if (std::fwrite(block.data(), 1, count, stdout) != count) return WriteFailure();
  }
  if (std::ferror(file_.get()) != 0 || std::fflush(stdout) != 0) return WriteFailure();
  return {};
}

}  // namespace lakeload
