#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "plan/binder.h"
#include "sources/connector.h"
#include "sources/http/client.h"
#include "sources/http/options.h"
#include "sources/http/records.h"

namespace lakeload {

inline constexpr std::string_view kInvalidCursor = "INVALID_CURSOR_COLUMNS";

/// How far a stream has read. Each type of connection uses some of the fields: see docs/stored-formats.md.
struct ApiPosition {
  std::string cursor;
  std::vector<std::string> seen;
  std::map<std::string, std::string> days;
};

/// One read of a stream.
struct ApiPoll {
  /// The read moves it on.
  ApiPosition position;
  /// The rows are merged by key, so one may come again.
  bool merges = false;
  /// The read may stop early, and then sets `has_more`.
  bool may_stop = false;
  bool has_more = false;
  /// It has the columns that earlier reads have inferred. The read fills in the rest.
  RecordLayout layout;
};

/// What one call of read_api names. Not thread-safe.
class ApiTable {
 public:
  virtual ~ApiTable() = default;

  /// Without the host. A stream goes on only while this stays the same.
  [[nodiscard]] virtual std::string name() const = 0;
  /// Comes before ReadAll, which then needs no context and may run on any thread.
  virtual Result<RecordLayout> Describe(const PlanContext& context, bool streams) = 0;
  /// With `is_sample`, only enough to infer columns from. It may add to the layout.
  virtual Status ReadAll(RecordLayout& layout, Records& records, bool is_sample) = 0;
  virtual Status ReadChanges(const PlanContext& context, ApiPoll& poll, Records& records) = 0;
};

using ApiTablePtr = std::unique_ptr<ApiTable>;

/// One TYPE of connection.
struct ApiType {
  std::string_view name;
  /// Translates the connection's options.
  Result<HttpSettings> (*settings)(const Connection&) = nullptr;
  /// Checks the options, and sends no request.
  Result<ApiTablePtr> (*open)(const Connection&, const ApiOptions&, std::unique_ptr<ApiClient>) = nullptr;
  /// As ConnectionType::find_tables. The options are the selection's, but for `primaryKeys` and `appends`.
  Result<std::vector<SourceTable>> (*find_tables)(const PlanContext&, const Connection&, const TableSelection&,
                                                  const ApiOptions&) = nullptr;
  int64_t timeout_minutes = 2;
};

// Each is defined in the file of its name.
const ApiType& RestType();
const ApiType& WorkdayType();
const ApiType& SalesforceType();
const ApiType& AnalyticsType();

Result<const ApiType*> ApiTypeOf(const Connection& connection);
Result<std::unique_ptr<ApiClient>> OpenApiClient(const PlanContext& context, const Connection& connection,
                                                 const ApiOptions& options);
Result<ApiTablePtr> OpenApiTable(const PlanContext& context, const Connection& connection, const ApiOptions& options);

/// Whether the pipeline appends the selection's rows, whatever its keys.
inline bool Appends(const TableSelection& selection) {
  const auto found = selection.options.find("appends");
  return found != selection.options.end() && found->second == "true";
}

inline Failure DamagedPositionFailure() {
  return Fail("DELTA_STATE_RECOVER_ERROR",
              "The stream's stored position is damaged. Start over, as REFRESH ... FULL does.");
}

}  // namespace lakeload
