#include "sources/http/read_api.h"

#include <algorithm>
#include <mutex>

#include "base/text.h"
#include "plan/reader_call.h"
#include "types/calendar.h"

namespace lakeload {
namespace {

// The rows of a plain read. They are fetched once, and only when they or their columns are needed.
class Download {
 public:
  Download(ReadApiCall call, RecordLayout layout)
      : records_(call.Shown()), table_(std::move(call.table)), layout_(std::move(layout)) {}

  Status Fetch(bool is_sample) {
    const std::scoped_lock lock(mutex_);
    if (!fetched_) fetched_ = table_->ReadAll(layout_, records_, is_sample);
    return *fetched_;
  }

  Status InferColumns(bool is_sample, const Monitor& monitor) {
    if (!layout_.infers) return {};
    TRY(Fetch(is_sample));
    if (records_.size() > 0 || !layout_.columns.empty() || is_sample) return records_.Infer(layout_, monitor);
    return Fail("UNABLE_TO_INFER_SCHEMA", "{} has no records to show its columns. Give them in the option schema.",
                table_->name());
  }

  [[nodiscard]] const Records& records() const { return records_; }
  [[nodiscard]] const RecordLayout& layout() const { return layout_; }

 private:
  Records records_;
  ApiTablePtr table_;
  RecordLayout layout_;
  std::mutex mutex_;
  std::optional<Status> fetched_;
};

bool ReadsSecret(const Expr& expr) {
  return (expr.kind == ExprKind::kCall && (expr.name == "secret" || expr.name == "try_secret")) ||
         std::ranges::any_of(expr.children, ReadsSecret);
}

Status CheckSecretsAreOnlySent(const SqlSource& source, const Expr& call) {
  for (const Expr& argument : call.children) {
    const std::string name = ToLower(argument.name);
    if (!ReadsSecret(argument) || name.starts_with("parameters.") || name.starts_with("headers.")) continue;
    return source.FailAt(argument.span, "INVALID_OPTIONS",
                         "Only a parameter or a header can take a secret, as a path is shown and stored.");
  }
  return {};
}

}  // namespace

Result<const ApiType*> ApiTypeOf(const Connection& connection) {
  for (const ApiType* type : {&RestType(), &WorkdayType(), &SalesforceType(), &AnalyticsType()}) {
    if (type->name == connection.type) return type;
  }
  return Fail("CONNECTION_TYPE_NOT_SUPPORTED",
              "read_api needs a connection of TYPE http, salesforce, workday_raas or ga4_raw_data, but {} is {}.",
              QuoteName(connection.name), connection.type);
}

Result<std::unique_ptr<ApiClient>> OpenApiClient(const PlanContext& context, const Connection& connection,
                                                 const ApiOptions& options) {
  const ApiType& type = *TRY(ApiTypeOf(connection));
  HttpSettings settings = TRY(type.settings(connection));
  RetryRules rules;
  rules.retries = TRY(options.Count("retries", rules.retries));
  rules.timeout_micros = TRY(options.Duration("timeout", type.timeout_minutes * kMicrosPerMinute));
  Url base = TRY(settings.BaseUrl());
  return std::make_unique<ApiClient>(std::move(base), std::move(settings), context.env.clock, context.monitor, rules);
}

Result<ApiTablePtr> OpenApiTable(const PlanContext& context, const Connection& connection, const ApiOptions& options) {
  std::unique_ptr<ApiClient> client = TRY(OpenApiClient(context, connection, options));
  return TRY(ApiTypeOf(connection))->open(connection, options, std::move(client));
}

Result<ReadApiCall> ReadApiCall::Bind(const PlanContext& context, const SqlSource& source, const Relation& relation) {
  constexpr ReaderSignature kSignature{"read_api('connection', option => value, ...)"};
  const Expr& expr = CallOf(relation);
  const auto [connection, options] = TRY(kSignature.Bind(context, source, expr));
  TRY(CheckSecretsAreOnlySent(source, expr));
  ReadApiCall call;
  call.connection = TRY(source.At(connection.span, context.resolver.ResolveConnection(connection.text)));
  for (const auto& [name, value] : options) TRY(source.At(name.span, call.options.Add(name.text, value.text)));
  call.table = TRY(source.At(expr.span, OpenApiTable(context, call.connection, call.options)));
  TRY(source.At(expr.span, call.PollMicros()));
  return call;
}

Result<int64_t> ReadApiCall::PollMicros() const { return options.Duration("pollInterval", kMicrosPerMinute); }

Result<BoundQuery> ScanApi(const PlanContext& context, const SqlSource& source, const Relation& relation) {
  ReadApiCall call = TRY(ReadApiCall::Bind(context, source, relation));
  RecordLayout layout = TRY(call.table->Describe(context, relation.streams));
  const auto download = std::make_shared<Download>(std::move(call), std::move(layout));
  TRY(download->InferColumns(relation.streams, context.monitor));
  const Schema schema = download->layout().ToSchema();
  if (relation.streams) return ScanOf(context, SourceOfBatches(schema, {}));
  context.shared->is_repeatable = false;
  const auto open = [download, zone = context.session.zone](size_t,
                                                            std::span<const size_t> slots) -> Result<StreamPtr> {
    TRY(download->Fetch(/*is_sample=*/false));
    return SelectColumns(TRY(download->records().Read(download->layout(), zone)), slots);
  };
  constexpr int64_t kGuessedRows = 100'000;
  return ScanOf(context,
                SourceFrom(schema, download->layout().infers ? download->records().size() : kGuessedRows, 1, open));
}

}  // namespace lakeload
