#include <algorithm>

#include "formats/column_tree.h"
#include "formats/readers.h"
#include "formats/text_window.h"

namespace lakeload {
namespace {

constexpr std::string_view kColumn = "value";

class TextReader final : public FileReader {
 public:
  explicit TextReader(const ReadRequest& request) : options_(request.options), tree_(request, syntax_) {}

  Status Start(InputFile& file, const ByteRange& range) override {
    summary_ = {};
    block_size_ = 0;
    TRY(window_.Open(file, options_));
    const bool splits = window_.IsSeekable() && !options_.whole_text;
    range_end_ = splits ? range.end : INT64_MAX;
    done_ = (!splits && range.begin > 0) || range.first_record == ReadSummary::kNoRecord;
    if (done_ || range.begin == 0) return {};
    TRY(window_.Seek(range.begin - 1));
    return window_.SkipLine();
  }

  Result<BatchPtr> Next(ReadFaults& faults) override {
    tree_.Truncate(0, faults);
    lines_.clear();
    while (!done_) {
      window_.Consume(std::exchange(block_size_, 0));
      FindLines();
      if (!lines_.empty()) break;
      done_ |= window_.at_end();
      if (!done_) TRY(window_.ExtendRecord());
    }
    if (lines_.empty()) return nullptr;
    TRY(window_.CheckEncoding(block_size_));
    ColumnNode& root = tree_.root();
    for (const std::string_view line : lines_) {
      root.Open();
      if (ColumnNode* value = root.FindField(kColumn)) value->AddText(line);
    }
    return tree_.Finish(faults);
  }

  Result<int64_t> LineOf(int64_t row) override { return window_.LineOf(lines_.at(row)); }
  Result<std::string> RecordOf(int64_t row) override { return std::string(lines_.at(row)); }
  [[nodiscard]] const ReadSummary& summary() const override { return summary_; }

  Status Survey(InputFile& /*file*/, const ByteRange& /*range*/, SurveyDepth /*depth*/, SchemaEvidence& evidence,
                const Monitor& /*monitor*/) override {
    evidence.Column(kColumn).Declare(TypeKind::kString);
    return {};
  }

 private:
  void FindLines() {
    const std::string_view text = window_.text();
    // The window adds a line end of its own, and before that a CR could be half of a CRLF.
    const size_t last = text.size() - std::min<size_t>(text.size(), 1);
    if (options_.whole_text) {
      done_ = window_.at_end();
      if (done_) block_size_ = lines_.emplace_back(text.substr(0, last)).size();
      return;
    }
    const bool has_returns = !options_.line_end && text.contains('\r');
    while (block_size_ < last && lines_.size() < tree_.most_rows()) {
      const int64_t offset = window_.offset() + static_cast<int64_t>(block_size_);
      summary_.first_record = std::min(summary_.first_record, offset);
      if (offset >= range_end_) {
        summary_.next_record = offset;
        done_ = true;
        return;
      }
      const std::string_view rest = text.substr(block_size_);
      const auto is_line_end = [](char c) { return c == '\n' || c == '\r'; };
      const size_t size = has_returns ? std::ranges::find_if(rest, is_line_end) - rest.begin()
                                      : rest.find(options_.line_end.value_or('\n'));
      if (size >= rest.size() - (window_.at_end() ? 0 : 1)) return;
      lines_.push_back(rest.substr(0, size));
      block_size_ += size + (has_returns && rest.substr(size).starts_with("\r\n") ? 2 : 1);
    }
  }

  const ReadOptions& options_;
  TextWindow window_;
  LeafSyntax syntax_;
  ColumnTree tree_;
  ReadSummary summary_;
  std::vector<std::string_view> lines_;
  int64_t range_end_ = INT64_MAX;
  size_t block_size_ = 0;
  bool done_ = true;
};

}  // namespace

std::unique_ptr<FileReader> NewTextReader(const ReadRequest& request) { return std::make_unique<TextReader>(request); }

}  // namespace lakeload
