#pragma once

#include <array>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "sources/http/client.h"
#include "types/data_type.h"

namespace lakeload {

/// As Salesforce describes it. Its names have only letters, digits and `_`.
struct SalesforceObject {
  std::string name;
  /// Those that hold a value of their own, in the object's order.
  Schema fields;
  std::vector<std::string> formulas;
  /// The time that moves with each change. Empty if there is none.
  std::string cursor;
  bool is_deletable = false;
  bool has_delete_log = false;
  bool suits_bulk = true;
};

struct SalesforceQuery {
  std::string object;
  std::vector<std::string> fields;
  /// SOQL. It may be empty.
  std::string condition;

  [[nodiscard]] std::string ToSoql() const;
};

struct DeleteLog {
  struct Entry {
    /// It ends at the first NUL.
    std::array<char, 24> id{};
    int64_t micros = 0;
  };

  std::unique_ptr<Spool> entries = std::make_unique<Spool>();
  /// It is whole between these times.
  int64_t earliest_micros = 0;
  int64_t latest_micros = INT64_MAX;
};

/// The requests to one organisation. Queries also give the deleted and the archived records.
class SalesforceOrg {
 public:
  /// It gets an object with the query's fields.
  using RecordHandler = std::function<Status(const JsonNode&)>;

  /// It stops once the organisation has used `most_usage_percent` of its requests for the day.
  SalesforceOrg(std::unique_ptr<ApiClient> client, int64_t most_usage_percent)
      : client_(std::move(client)), most_usage_percent_(most_usage_percent) {}

  /// Those that can be queried and replicated.
  Result<std::vector<std::string>> ListObjects();
  Result<SalesforceObject> Describe(const std::string& name);
  Result<bool> HasMoreThan(const SalesforceQuery& query, int64_t records);
  Status Query(const SalesforceQuery& query, const RecordHandler& handler);
  /// False, before any record, if Bulk API 2.0 does not take the query.
  Result<bool> QueryInBulk(const SalesforceQuery& query, const RecordHandler& handler);
  Status ReadDeleteLog(const std::string& object, int64_t from_micros, int64_t to_micros, DeleteLog& log);

  /// Salesforce's own clock, at its last reply.
  [[nodiscard]] int64_t now_micros() const { return now_micros_; }

 private:
  /// Fails for a limit on requests, and gives any other reply.
  Result<HttpReply> Send(const HttpRequest& request);
  Result<JsonNode> Get(const Url& url);
  [[nodiscard]] Result<JsonNode> JsonOf(const HttpReply& reply) const;
  Status EachPage(const SalesforceQuery& query, const std::function<Status(std::vector<JsonNode>&)>& visit);
  Status AddFields(SalesforceQuery query, std::vector<JsonNode>& records);
  Result<JsonNode> AwaitJob(const Url& job);

  std::unique_ptr<ApiClient> client_;
  int64_t most_usage_percent_;
  int64_t now_micros_ = 0;
  // Set by the reply that has passed the limit, so that this reply is still of use.
  std::optional<Error> over_limit_;
};

/// Whether it can stand in SOQL or in a path as it is.
bool IsSalesforceName(std::string_view name);
/// The `errorCode` of a refusal. Empty for a success.
std::string SalesforceErrorOf(const HttpReply& reply);

}  // namespace lakeload
