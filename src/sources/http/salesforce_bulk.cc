#include <arrow/record_batch.h>

#include <algorithm>

#include "base/text.h"
#include "formats/file_reader.h"
#include "sources/http/salesforce_org.h"
#include "types/calendar.h"
#include "types/text/quantity_text.h"

namespace lakeload {
namespace {

// With all that a file would have to show stated, so that no record can pass for a title or a total.
ReadRequest CsvRequest(const std::vector<std::string>& fields) {
  ReadRequest request;
  request.options.csv = {
      .header = true, .separator = ",", .states_quote = true, .states_skip_rows = true, .skip_footer = 0};
  for (const std::string& field : fields) request.columns.push_back({field, TypeKind::kString});
  return request;
}

// Gives the number of records.
Result<int64_t> ReadCsv(Spool& body, const std::vector<std::string>& fields,
                        const SalesforceOrg::RecordHandler& handler) {
  const ReadRequest request = CsvRequest(fields);
  const std::unique_ptr<FileReader> reader = TRY(FileReader::For(request));
  TRY(reader->Start(body, {}));
  JsonNode record{.kind = JsonNode::Kind::kObject};
  for (const std::string& field : fields) record.children.push_back({.kind = JsonNode::Kind::kString, .key = field});
  int64_t count = 0;
  ReadFaults faults;
  while (const BatchPtr batch = TRY(reader->Next(faults))) {
    if (!faults.empty()) return Fail(kUnexpectedReply, "A result of Bulk API is no sound CSV: {}", faults[0].why);
    const std::vector<ArrayPtr>& columns = batch->columns();
    for (int64_t row = 0; row < batch->num_rows(); ++row, ++count) {
      for (size_t i = 0; i < columns.size(); ++i) {
        const Value cell = ValueAt(*columns[i], row);
        record.children[i].text = cell.is_null() ? "" : cell.text();
      }
      TRY(handler(record));
    }
  }
  return count;
}

}  // namespace

Result<JsonNode> SalesforceOrg::AwaitJob(const Url& job) {
  // Each look counts against the limit on requests.
  constexpr int64_t kLongestWaitMicros = 30 * kMicrosPerSecond;
  for (int64_t wait = kMicrosPerSecond / 10;; wait = std::min(2 * wait, kLongestWaitMicros)) {
    JsonNode status = TRY(Get(job));
    const std::string& state = TextOf(status, "state");
    if (state == "JobComplete") return status;
    if (state != "UploadComplete" && state != "InProgress") {
      return Fail("API_REQUEST_FAILED.JOB_FAILED",
                  "The job of Bulk API has ended as {}: {}. Run it again, or set bulk to 'false'.", Quoted(state),
                  client_->Redacted(TextOf(status, "errorMessage")));
    }
    TRY(client_->transport().Sleep(wait));
  }
}

Result<bool> SalesforceOrg::QueryInBulk(const SalesforceQuery& query, const RecordHandler& handler) {
  const Url jobs = TRY(client_->base().Below("jobs/query"));
  const HttpReply created =
      TRY(Send({.url = jobs, .body = Format(R"({{"operation":"queryAll","query":{}}})", JsonString(query.ToSoql()))}));
  if (created.status == 400) return false;
  const Url job = TRY(jobs.Below(UrlEncode(TextOf(TRY(JsonOf(created)), "id"))));
  const std::optional<int64_t> total = ParseCount(TextOf(TRY(AwaitJob(job)), "numberRecordsProcessed"));
  Url url = TRY(job.Below("results")).With("maxRecords", "100000");
  for (int64_t count = 0;;) {
    const HttpReply page = TRY(Send({url, {{"Accept", "text/csv"}}}));
    if (!page.IsSuccess()) return client_->Refusal(page);
    const int64_t records = TRY(ReadCsv(*page.body, query.fields, handler));
    count += records;
    const std::string locator = page.Header("sforce-locator");
    const bool is_last = locator.empty() || locator == "null";
    if (is_last && count == total) return true;
    if (is_last || records == 0 || count > total) {
      return Fail(kUnexpectedReply, "Bulk API has found {} records of {}, but gave {}. Set bulk to 'false'.",
                  total.value_or(0), query.object, count);
    }
    url = url.With("locator", locator);
  }
}

}  // namespace lakeload
