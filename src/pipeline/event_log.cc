#include "pipeline/event_log.h"

#include <nlohmann/json.hpp>

#include "base/random.h"
#include "commands/commands.h"
#include "commands/tables/attempt.h"
#include "commands/tables/open_table.h"

namespace lakeload {
namespace {

using Json = nlohmann::json;
using enum TypeKind;

// Each update adds a small file.
constexpr int64_t kVersionsPerCompaction = 100;

Schema EventColumns() {
  const DataType origin = DataType::Struct({{"pipeline_id", kString},
                                            {"pipeline_name", kString},
                                            {"update_id", kString},
                                            {"dataset_name", kString},
                                            {"flow_name", kString}});
  const DataType error = DataType::Struct({{"error_class", kString}, {"message", kString}});
  return {{"id", kString},      {"sequence", kLong},    {"origin", origin},          {"timestamp", kTimestamp},
          {"message", kString}, {"level", kString},     {"maturity_level", kString}, {"error", error},
          {"details", kString}, {"event_type", kString}};
}

// A message may quote a file's name or content.
std::string AsUtf8(const std::string& text) {
  return Json::parse(Json(text).dump(-1, ' ', false, Json::error_handler_t::replace)).get<std::string>();
}

}  // namespace

void EventLog::Add(std::string_view type, const std::string& message, const std::string& details, const Status& outcome,
                   const Value& dataset, const Value& flow) {
  const Value origin(Row{graph_.name(), graph_.name(), update_id_, dataset, flow});
  const Value error = outcome ? Value() : Value(Row{outcome.error().error_class, AsUtf8(outcome.error().message)});
  rows_.push_back({NewUuid(), sequence_++, origin, context_.env.clock.NowMicros(), AsUtf8(message),
                   outcome ? "INFO" : "ERROR", "STABLE", error, Format(R"({{"{}":{}}})", type, details),
                   std::string(type)});
}

void EventLog::StartUpdate(bool is_full) {
  update_id_ = NewUuid();
  sequence_ = 0;
  Add("create_update", "The update has started.", Json{{"full_refresh", is_full}}.dump(), {});
}

void EventLog::EndUpdate(std::string_view state, const std::string& message, const Status& outcome) {
  Add("update_progress", message, Json{{"state", state}}.dump(), outcome);
}

void EventLog::AddFlow(const Dataset& dataset, const std::string& flow, std::string_view status,
                       const std::string& message, const FlowCounts& counts, const Status& outcome) {
  Json expectations = Json::array();
  for (const auto& [name, failed] : counts.expectations.failed) {
    expectations.push_back({{"name", name},
                            {"dataset", dataset.shown},
                            {"passed_records", counts.expectations.checked - failed},
                            {"failed_records", failed}});
  }
  Json details = {{"status", status},
                  {"metrics",
                   {{"num_output_rows", counts.written_rows},
                    {"num_upserted_rows", counts.written_rows},
                    {"num_deleted_rows", counts.deleted_rows},
                    {"num_rejected_rows", counts.rejected_rows}}}};
  if (!expectations.empty())
    details["data_quality"] = {{"dropped_records", counts.expectations.dropped}, {"expectations", expectations}};
  Add("flow_progress", message, details.dump(), outcome, dataset.shown, flow.empty() ? dataset.shown : flow);
}

Status EventLog::Append() const {
  const QualifiedName name{graph_.event_log()};
  TRY(Run(context_, CreateTableStatement{.name = name, .if_not_exists = true, .columns = EventColumns()}));
  const Snapshot table = TRY(OpenTable(context_, name, Use::kWrite)).snapshot;
  if (table.schema() != EventColumns()) return Fail("DELTA_METADATA_MISMATCH", "Its columns have been changed.");
  TRY(CommitAttempt(context_, table, [&](const Snapshot&, NewFiles& output) -> Result<Attempt> {
    TRY(output.Write(
        1, [&](size_t, const BatchConsumer& write) { return BatchFromRows(table.schema(), rows_).and_then(write); }));
    return Attempt{{.operation = "WRITE", .adds = output.files()}};
  }));
  if ((table.version() + 1) % kVersionsPerCompaction == 0) TRY(Run(context_, OptimizeStatement{name}));
  return {};
}

void EventLog::Flush() {
  if (rows_.empty()) return;
  // An update that was cancelled is recorded too.
  const bool was_cancelled = context_.monitor.cancelled.exchange(false);
  const Status appended = Append();
  if (was_cancelled || FailedWith(appended, ErrorKind::kCancelled)) context_.monitor.cancelled = true;
  if (!appended) context_.monitor.Notice("The event log was not written. " + appended.error().message);
  rows_.clear();
}

}  // namespace lakeload
