#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "formats/csv/scanner.h"

namespace lakeload {

/// A file's first rows that hold anything, as one separator splits them.
class CsvSample {
 public:
  struct Row {
    int64_t offset = 0;
    int64_t end = 0;
    size_t fields = 0;
    size_t filled = 0;
    /// The number of fields up to the last that is filled.
    size_t width = 0;
    bool misquoted = false;
    /// An empty line or row stands above it.
    bool follows_gap = false;
    /// A space follows each separator.
    bool has_spaces = false;

    /// Whether it has that many fields, apart from a separator at its end.
    [[nodiscard]] bool Has(size_t count) const {
      return !misquoted && (fields == count || (fields == count + 1 && width <= count));
    }
  };

  /// What a row's cells say about whether it is the header of the rows below it.
  struct Likeness {
    /// Cells that look like the values below them, or like values where there are none.
    size_t like_values = 0;
    /// Cells that look like names, above values that do not.
    size_t like_names = 0;

    [[nodiscard]] bool CouldBeData() const { return like_values > 0 && like_values >= like_names; }
  };

  /// Also settles the rest of the syntax. The scanner must outlive the sample, and is moved about by it.
  static Result<CsvSample> Read(CsvScanner& scanner, const CsvOptions& options, int64_t offset, std::string separator);

  [[nodiscard]] const FieldSyntax& syntax() const { return syntax_; }
  [[nodiscard]] std::span<const Row> rows() const { return rows_; }
  /// The most fields, and the greatest width, that two rows reach, so that one broken row does not count.
  [[nodiscard]] size_t table_fields() const { return SecondGreatest(&Row::fields); }
  [[nodiscard]] size_t table_width() const { return SecondGreatest(&Row::width); }

  /// Without spaces around them. They are read on first use, as most files need only those of one row.
  const std::vector<std::string>& Cells(size_t row);
  /// The filled cells, where equal labels side by side count as one, as those of a merged cell.
  size_t CountLabels(size_t row);
  Likeness LikenessOf(size_t row);

 private:
  CsvSample(CsvScanner& scanner, FieldSyntax syntax) : scanner_(&scanner), syntax_(std::move(syntax)) {}

  Status ReadRows(int64_t offset);
  void AddRow(const CsvRecord& record);
  [[nodiscard]] size_t SecondGreatest(size_t Row::* count) const;
  [[nodiscard]] bool ShowsSpaces() const;

  CsvScanner* scanner_;
  FieldSyntax syntax_;
  std::vector<Row> rows_;
  std::vector<std::vector<std::string>> cells_;
  bool has_unknown_escape_ = false;
};

}  // namespace lakeload
