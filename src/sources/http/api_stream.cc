#include <nlohmann/json.hpp>

#include "base/text.h"
#include "delta/schema/schema_json.h"
#include "flow/positioned_source.h"
#include "sources/http/read_api.h"

namespace lakeload {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(ApiPosition, cursor, seen, days)

namespace {

using Json = nlohmann::json;

constexpr int kPositionVersion = 1;

class ApiStream final : public PositionedSource {
 public:
  ApiStream(const FlowContext& context, Input input, std::vector<std::string> keys, int64_t poll_micros)
      : PositionedSource(context), input_(std::move(input)), keys_(std::move(keys)), poll_micros_(poll_micros) {}

  [[nodiscard]] std::vector<std::string> keys() const override { return keys_; }

  Status CloseBatch(const Snapshot& table, const BatchResult& result) override {
    if (const int64_t rows = rescued_->exchange(0); rows > 0 && result.is_committed) {
      context().planning.monitor.Notice(
          Format("Rows of {} with a value that fits no column, and so is in the rescued column: {}. To change a "
                 "column's type, give schemaHints and start the table over.",
                 result.progress.source, rows));
    }
    if (!has_more_) EndAfterBatch();
    return PositionedSource::CloseBatch(table, result);
  }

 private:
  // Without a trigger's interval a stream looks several times a second, which would use up an API's allowance.
  Status Survey(const Snapshot& /*table*/) override {
    const int64_t now = context().planning.env.clock.NowMicros();
    is_due_ = !asked_at_ || context().flow.trigger.interval_micros > 0 || std::abs(now - *asked_at_) >= poll_micros_;
    if (is_due_) asked_at_ = now;
    return {};
  }

  Status Resume(const Json& stored, const Json& source, ApiPoll& poll) const {
    if (stored.empty()) return {};
    if (stored.contains("api") && stored.at("version") > kPositionVersion)
      return Fail("UNSUPPORTED_FEATURE.POSITION_VERSION", "A later Lakeload stored this stream's position. Upgrade.");
    if (stored.value("api", Json()) != source || (stored.at("merges") == true && !poll.merges)) {
      return Fail("STREAM_SOURCE_CHANGED",
                  "This stream has so far read something else, or by another cursor, or with keys. Start over with "
                  "CREATE OR REPLACE, or with a new table and checkpoint.");
    }
    poll.position = stored.get<ApiPosition>();
    poll.layout.inferred = TRY(SchemaFromJson(stored.at("columns").get<std::string>()));
    return {};
  }

  Result<std::optional<PositionedRows>> RowsAfter(const std::string& position, BatchScope scope) override {
    has_more_ = false;
    if (!is_due_) return std::nullopt;
    // Bound again for each read, as an option may depend on the time or on a secret.
    const PlanContext batch = context().BatchPlanning();
    const PlanContext planning = batch.With(input_.resolver);
    const ReadApiCall call = TRY(ReadApiCall::Bind(planning, input_.source, input_.relation));
    const Json source = {call.connection.type, call.table->name(), call.options.Text("cursorColumn").value_or("")};
    ApiPoll poll{.merges = !context().flow.keys.empty() || context().flow.changes != nullptr,
                 .may_stop = scope == BatchScope::kLimited};
    TRY(Catching("DELTA_STATE_RECOVER_ERROR", "The stream's stored position is damaged",
                 [&] { return Resume(Json::parse(position), source, poll); }));
    Records records(call.Shown());
    TRY(call.table->ReadChanges(planning, poll, records));
    TRY(records.Infer(poll.layout, planning.monitor));
    // The query cannot be bound until some record has shown its columns.
    if (records.size() == 0 && poll.layout.inferred.empty() && poll.layout.infers) return std::nullopt;
    has_more_ = poll.has_more;

    Json next = poll.position;
    next.update({{"version", kPositionVersion},
                 {"api", source},
                 {"merges", poll.merges},
                 {"columns", SchemaToJson(poll.layout.inferred)}});
    const auto open = [records, layout = poll.layout, zone = planning.session.zone, rescued = rescued_](
                          size_t, std::span<const size_t> slots) -> Result<StreamPtr> {
      *rescued = 0;
      return SelectColumns(TRY(records.Read(layout, zone, rescued)), slots);
    };
    return PositionedRows{.rows = SourceFrom(poll.layout.ToSchema(), records.size(), 1, open),
                          .position = next.dump(-1, ' ', false, Json::error_handler_t::replace),
                          .progress = {.source = call.Shown(), .input_rows = records.size()}};
  }

  Input input_;
  std::vector<std::string> keys_;
  int64_t poll_micros_;
  std::optional<int64_t> asked_at_;
  bool is_due_ = false;
  bool has_more_ = false;
  std::shared_ptr<std::atomic<int64_t>> rescued_ = std::make_shared<std::atomic<int64_t>>();
};

}  // namespace

Result<std::unique_ptr<FlowSource>> OpenApiStream(const FlowContext& context, const Input& input) {
  const ReadApiCall call = TRY(ReadApiCall::Bind(context.planning.With(input.resolver), input.source, input.relation));
  std::vector<std::string> keys = TRY(call.options.Keys());
  return std::make_unique<ApiStream>(context, input, std::move(keys), TRY(call.PollMicros()));
}

}  // namespace lakeload
