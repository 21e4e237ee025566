#include "schedules.h"

namespace lakeload {

SchedulerHost ServerAsSchedulerHost(Statements& statements, Records& records) {
  const auto start = [&](const std::string& table, const std::string& owner,
                         const std::string& sql) -> Result<RefreshPoll> {
    const Result<Statements::Handle> submitted = statements.Submit({.principal = owner, .text = sql, .script = sql});
    if (!submitted) return std::unexpected(submitted.error());
    return [&statements, &records, table, refresh = *submitted]() -> std::optional<Status> {
      const StatementStatus status = statements.Await(refresh);
      if (!status.has_ended()) return std::nullopt;
      for (const std::string& notice : status.notices) records.Tell(table + ": " + notice);
      return status.state == StatementState::kSucceeded ? Status() : std::unexpected(status.error);
    };
  };
  const auto count = [&](const std::string& /*table*/, const Status& outcome) {
    records.Count("scheduled_refreshes_total", 1, outcome ? R"(state="SUCCEEDED")" : R"(state="FAILED")");
  };
  return {.start = start, .on_end = count, .on_notice = [&](const std::string& text) { records.Tell(text); }};
}

}  // namespace lakeload
