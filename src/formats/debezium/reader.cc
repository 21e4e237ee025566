#include "base/text.h"
#include "formats/debezium/change_rows.h"
#include "formats/json/records.h"
#include "formats/readers.h"

namespace lakeload {
namespace {

class DebeziumReader final : public FileReader, JsonRecordHandler {
 public:
  explicit DebeziumReader(const ReadRequest& request) : options_(request.options), rows_(request) {}

  Status Start(InputFile& file, const ByteRange& range) override {
    rows_.StartFile();
    return records_.Open(file, options_, range);
  }

  Result<BatchPtr> Next(ReadFaults& faults) override {
    evidence_ = nullptr;
    faults_ = &faults;
    texts_.clear();
    while (texts_.empty()) {
      if (!TRY(records_.NextBlock(*this))) return nullptr;
    }
    return rows_.Finish();
  }

  Result<int64_t> LineOf(int64_t row) override { return records_.LineOf(texts_.at(row)); }
  Result<std::string> RecordOf(int64_t row) override { return std::string(texts_.at(row)); }

  [[nodiscard]] const ReadSummary& summary() const override {
    summary_ = records_.summary();
    if (rows_.has_cut_time()) summary_.Note(std::string(kCutTimesNote));
    return summary_;
  }

  Status Survey(InputFile& file, const ByteRange& range, SurveyDepth depth, SchemaEvidence& evidence,
                const Monitor& monitor) override {
    TRY(Start(file, range));
    evidence_ = &evidence;
    texts_.clear();
    while ((depth == SurveyDepth::kWhole || evidence.empty()) && TRY(records_.NextBlock(*this)))
      TRY(monitor.CheckCancelled());
    return evidence.empty() ? Status() : Declare(ChangeColumns());
  }

 private:
  Status Declare(const Schema& columns) {
    for (const Field& column : columns) evidence_->Column(column.name).Declare(column.type);
    return {};
  }

  Result<bool> TakeRecord(std::string_view text) override {
    if (evidence_ != nullptr) {
      const auto declare = [&](const Schema& columns) { return Declare(columns); };
      return TRY(rows_.Survey(text, declare)) != ChangeRows::Outcome::kNoJson;
    }
    const ChangeRows::Outcome outcome = TRY(rows_.Add({.value = text, .offset = records_.OffsetOf(text)}, *faults_));
    if (outcome == ChangeRows::Outcome::kRow) texts_.push_back(text);
    return outcome != ChangeRows::Outcome::kNoJson;
  }

  void TakeBroken(std::string_view text) override {
    // A tombstone has no key here, and follows its delete.
    if (evidence_ != nullptr || Trim(text) == "null") return;
    rows_.AddBroken(Format("{} is not a JSON object.", Quoted(text)), *faults_);
    texts_.push_back(text);
  }

  [[nodiscard]] bool IsFull() const override { return rows_.is_full(); }

  const ReadOptions& options_;
  JsonRecords records_;
  ChangeRows rows_;
  std::vector<std::string_view> texts_;
  // Set during a survey.
  SchemaEvidence* evidence_ = nullptr;
  ReadFaults* faults_ = nullptr;
  mutable ReadSummary summary_;
};

}  // namespace

std::unique_ptr<FileReader> NewDebeziumReader(const ReadRequest& request) {
  return std::make_unique<DebeziumReader>(request);
}

}  // namespace lakeload
