#pragma once

#include "plan/inputs.h"
#include "sources/http/api_table.h"

namespace lakeload {

struct ReadApiCall {
  Connection connection;
  ApiOptions options;
  ApiTablePtr table;

  static Result<ReadApiCall> Bind(const PlanContext& context, const SqlSource& source, const Relation& relation);

  /// As in StreamProgress.
  [[nodiscard]] std::string Shown() const { return Format("ApiSource[{}, {}]", connection.name, table->name()); }
  /// How often a stream that runs on asks for changes.
  [[nodiscard]] Result<int64_t> PollMicros() const;
};

/// Of a STREAM relation, only the columns.
Result<BoundQuery> ScanApi(const PlanContext& context, const SqlSource& source, const Relation& relation);
Result<std::unique_ptr<FlowSource>> OpenApiStream(const FlowContext& context, const Input& input);

}  // namespace lakeload
