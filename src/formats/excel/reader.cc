#include "formats/excel/sheet_file.h"
#include "formats/readers.h"

// A sheet is read as the CSV that holds its values, so headers, titles, inference and faults are all as for CSV.

namespace lakeload {
namespace {

class ExcelReader final : public FileReader {
 public:
  explicit ExcelReader(const ReadRequest& request) : request_(request), sheet_request_(request) {
    sheet_request_.options.csv.separator = ",";
    sheet_request_.options.csv.is_sheet = true;
    sheet_request_.options.line_end = kSheetRowEnd;
    sheets_ = NewCsvReader(sheet_request_, [this](InputFile&) { return sheet_->OpenCsv(sheet_request_.options); });
  }

  Status Start(InputFile& file, const ByteRange& range) override {
    TRY(Open(file));
    return current().Start(file, range);
  }
  Result<BatchPtr> Next(ReadFaults& faults) override { return current().Next(faults); }
  Result<int64_t> LineOf(int64_t row) override { return current().LineOf(row); }
  Result<std::string> RecordOf(int64_t row) override { return current().RecordOf(row); }
  [[nodiscard]] const ReadSummary& summary() const override { return current().summary(); }

  Status Survey(InputFile& file, const ByteRange& range, SurveyDepth depth, SchemaEvidence& evidence,
                const Monitor& monitor) override {
    TRY(Open(file));
    return current().Survey(file, range, depth, evidence, monitor);
  }

 private:
  [[nodiscard]] FileReader& current() const { return sheet_ == nullptr && text_ ? *text_ : *sheets_; }

  Status Open(InputFile& file) {
    sheet_ = dynamic_cast<SheetFile*>(&file);
    if (sheet_ == nullptr) {
      if (!text_) text_ = NewCsvReader(request_);
      return {};
    }
    // A survey learns names as it goes.
    sheet_request_.hints = request_.hints;
    const CsvOptions& stated = request_.options.csv;
    CsvOptions& csv = sheet_request_.options.csv;
    csv.skip_rows = stated.skip_rows + sheet_->range().first.row - 1;
    csv.states_skip_rows = stated.states_skip_rows || sheet_->range().states_first_row;
    return sheet_->FindOutline();
  }

  const ReadRequest& request_;
  ReadRequest sheet_request_;
  SheetFile* sheet_ = nullptr;
  std::unique_ptr<FileReader> sheets_;
  std::unique_ptr<FileReader> text_;
};

}  // namespace

std::unique_ptr<FileReader> NewExcelReader(const ReadRequest& request) {
  return std::make_unique<ExcelReader>(request);
}

}  // namespace lakeload
