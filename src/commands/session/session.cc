#include "lakeload/session.h"

#include <arrow/record_batch.h>

#include <utility>

#include "base/text.h"
#include "catalog/authority.h"
#include "catalog/principals.h"
#include "commands/commands.h"
#include "commands/flows/copy_into.h"
#include "commands/flows/streams.h"
#include "commands/session/exchange_text.h"
#include "commands/session/rows.h"
#include "plan/held_rows.h"
#include "sources/files/executors/executor_pool.h"
#include "sources/registry.h"
#include "sql/lexer.h"
#include "sql/parser.h"
#include "types/text/value_text.h"

namespace lakeload {
namespace {

Result<CommandResult> Run(const CommandContext& context, const CopyIntoStatement& statement) {
  return RunCopyInto(context, statement);
}

Result<CommandResult> Run(const CommandContext& context, const QueryStatement& statement) {
  const BoundQuery query = TRY(Binder(context.planning, context.source).BindQuery(*statement.query));
  if (context.planning.shared->has_stream) {
    return context.source.FailAt(statement.query->span, "UNSUPPORTED_FEATURE.STREAMING_QUERY",
                                 "A stream needs a table to write to: use CREATE OR REFRESH STREAMING TABLE, or leave "
                                 "STREAM out to read what is there now.");
  }
  return CommandResult{.schema = query.ToSchema(), .stream = TRY(context.engine.Run(query))};
}

class ResultRows final : public ResultSet {
 public:
  ResultRows(CommandResult result, const TimeZone& zone) : result_(std::move(result)), zone_(zone) {}

  [[nodiscard]] const std::vector<ResultColumn>& columns() const override { return columns_; }

  Result<bool> Next() override {
    while (rows_read_ == result_.rows.size()) {
      BatchPtr batch = result_.stream ? TRY(result_.stream->Next()) : nullptr;
      if (!batch) {
        result_.stream.reset();
        return false;
      }
      result_.rows = TRY(ReadRows(*StreamOf({std::move(batch)})));
      rows_read_ = 0;
    }
    ++rows_read_;
    return true;
  }

  [[nodiscard]] std::optional<std::string> Text(size_t column) const override {
    const Value& value = row().at(column);
    if (value.is_null()) return std::nullopt;
    return ValueToText(value, result_.schema[column].type, zone_);
  }

  [[nodiscard]] std::optional<std::string> ExchangeText(size_t column) const override {
    const Value& value = row().at(column);
    if (value.is_null()) return std::nullopt;
    return ToExchangeText(value, result_.schema[column].type);
  }

  [[nodiscard]] std::string Json() const override {
    std::string json;
    AppendValueJson(Value(row()), row_type_, zone_, json);
    return json;
  }

  Result<Rows> Keep() override {
    std::vector<BatchPtr> batches;
    if (!result_.rows.empty()) batches.push_back(TRY(BatchFromRows(result_.schema, result_.rows)));
    while (BatchPtr batch = result_.stream ? TRY(result_.stream->Next()) : nullptr) batches.push_back(std::move(batch));
    return Rows(HoldRows(result_.schema, std::move(batches)));
  }

 private:
  [[nodiscard]] const Row& row() const { return result_.rows.at(rows_read_ - 1); }

  CommandResult result_;
  const TimeZone& zone_;
  DataType row_type_ = DataType::Struct(result_.schema);
  std::vector<ResultColumn> columns_ = ResultColumnsOf(result_.schema);
  size_t rows_read_ = 0;
};

}  // namespace

struct Session::State {
  std::unique_ptr<CloudStorage> storage;
  std::unique_ptr<Catalog> catalog;
  std::string principal;
  std::shared_ptr<Executors> executors;
  ExecutorPool executor_pool{executors, *storage};
  Authority authority{*catalog, *storage, principal};
  Env env{authority.storage(), SystemClock()};
  Resolver resolver{*catalog, &authority};
  TimeZone zone;
  Settings settings;
  Monitor monitor;
  Engine engine{catalog->warehouse(), monitor, executors ? &executor_pool : nullptr};

  // Statements run inside a stream, in foreachBatch, must not use up its cancellation.
  int depth = 0;

  using Command = std::function<Result<CommandResult>(const CommandContext&)>;

  Result<Principals> Tokens() {
    authority.Reset();
    TRY(resolver.RequireAdministrator("manage tokens"));
    return Principals(*catalog);
  }

  Status RunCommand(const SqlSource& source, const Command& command, const ResultHandler& on_result) {
    // A stream keeps what it has opened while its foreachBatch runs statements.
    if (depth == 1) authority.Reset();
    TRY(monitor.CheckCancelled());
    const FullName& schema = resolver.current_schema();
    const PlanContext planning{
        env,
        resolver,
        monitor,
        {zone, env.clock.NowMicros(), schema[0], schema[1]},
        AllSourceKinds(),
        [this](const BoundQuery& query) {
          return engine.Run(query).and_then([](const StreamPtr& rows) { return ReadRows(*rows); });
        }};
    const CommandContext context{env, resolver, zone, monitor, source, engine, planning, settings};
    Result<CommandResult> result = command(context);
    if (result && result->feeds_tables && depth == 1) resolver.RecordLineage(env.clock.NowMicros(), monitor);
    monitor.bytes_total = 0;
    monitor.bytes_done = 0;
    ResultRows rows(TRY(std::move(result)), zone);
    if (on_result && !rows.columns().empty()) return on_result(rows);
    // A query fails even if no one reads its rows.
    while (TRY(rows.Next())) {
    }
    return {};
  }

  Status RunScript(std::string_view script, const Bindings& bindings, const ResultHandler& on_result) {
    ScriptParser parser(script, bindings.variables, bindings.parameters);
    while (const std::optional<ParsedStatement> parsed = TRY(parser.Next())) {
      const Command run = [&](const CommandContext& context) {
        return std::visit([&](const auto& statement) { return Run(context, statement); }, parsed->statement);
      };
      TRY(RunCommand(parsed->source, run, on_result));
    }
    return {};
  }

  Status Guarded(const std::function<Status()>& body) {
    ++depth;
    Status status = Catching("INTERNAL_ERROR", "The statement failed", body);
    if (--depth == 0) monitor.cancelled = false;
    return status;
  }
};

Result<Session> Session::Open(SessionOptions options) {
  std::string principal = options.principal.empty() ? std::string(kAdministrator) : ToLower(options.principal);
  // No gate keeps an executor to what the statement was allowed.
  if (options.executors && principal != kAdministrator)
    return Fail(kPermissionDenied, "Only {} may use executors.", kAdministrator);
  auto storage = std::make_unique<CloudStorage>(LocalStorage(), SystemClock());
  const Env env{*storage, SystemClock()};
  std::unique_ptr<Catalog> catalog = TRY(Catalog::Open(env, options.warehouse));
  auto state = std::make_unique<State>(std::move(storage), std::move(catalog), std::move(principal),
                                       std::move(options.executors));
  state->monitor.on_notice = std::move(options.on_notice);
  return Session(std::move(state));
}

Session::Session(std::unique_ptr<State> state) : state_(std::move(state)) {}
Session::Session(Session&& other) noexcept = default;
Session& Session::operator=(Session&& other) noexcept = default;
Session::~Session() = default;

Status Session::Execute(std::string_view script, const Bindings& bindings, const ResultHandler& on_result) {
  return state_->Guarded([&] { return state_->RunScript(script, bindings, on_result); });
}

Status Session::Load(const FolderLoad& load, const ResultHandler& on_result) {
  const auto run = [&](const CommandContext& context) -> Result<CommandResult> {
    if (!load.watches) return RunFolderLoad(context, load);
    TRY(WatchFolder(context, load, [&](CommandResult batch) {
      ResultRows rows(std::move(batch), context.zone);
      return on_result ? on_result(rows) : Status();
    }));
    return CommandResult();
  };
  return state_->Guarded([&] { return state_->RunCommand(SqlSource(), run, on_result); });
}

Status Session::AsStatement(const std::function<Status(const CommandContext&)>& body) {
  const auto run = [&](const CommandContext& context) {
    return body(context).transform([] { return CommandResult{.feeds_tables = false}; });
  };
  return state_->Guarded([&] { return state_->RunCommand(SqlSource(), run, {}); });
}

Result<bool> Session::HasArrivals(const std::string& path, std::set<std::string>& seen) {
  bool has_arrivals = false;
  TRY(AsStatement([&](const CommandContext& context) -> Status {
    has_arrivals = TRY(lakeload::HasArrivals(context, path, seen));
    return {};
  }));
  return has_arrivals;
}

Status Session::RunStream(const StreamJob& job) {
  const auto run = [&](const CommandContext& context) {
    return RunStreamJob(context, job).transform([] { return CommandResult(); });
  };
  return state_->Guarded([&] { return state_->RunCommand(SqlSource(job.query), run, {}); });
}

Result<std::optional<QueryDescription>> Session::Describe(std::string_view script) {
  ScriptParser parser(script);
  const std::optional<ParsedStatement> parsed = TRY(parser.Next());
  const auto* statement = parsed ? std::get_if<QueryStatement>(&parsed->statement) : nullptr;
  if (statement == nullptr || TRY(parser.Next())) return std::nullopt;
  QueryDescription description{std::string(parsed->source.text())};
  const auto bind = [&](const CommandContext& context) -> Result<CommandResult> {
    const BoundQuery query = TRY(Binder(context.planning, context.source).BindQuery(*statement->query));
    description.columns = ResultColumnsOf(query.ToSchema());
    description.is_stream = context.planning.shared->has_stream;
    return CommandResult();
  };
  TRY(state_->Guarded([&] { return state_->RunCommand(parsed->source, bind, {}); }));
  return description;
}

Result<std::string> Session::ResolvePath(std::string_view path) const {
  return TRY(state_->resolver.ResolvePath(path, Use::kDescribe)).path;
}

Result<Session> Session::Fork() const {
  Session fork =
      TRY(Open({state_->catalog->warehouse(), state_->monitor.on_notice, state_->principal, state_->executors}));
  State& copy = *fork.state_;
  copy.resolver.Follow(state_->resolver);
  copy.zone = state_->zone;
  copy.settings = state_->settings;
  return fork;
}

Result<std::string> Session::CreateToken(const std::string& principal, std::optional<int64_t> lifetime_micros) {
  Principals principals = TRY(state_->Tokens());
  const std::string name = ToLower(principal);
  TRY(principals.Create(name, /*is_group=*/false));
  if (TRY(principals.IsGroup(name)) != false)
    return Fail("INVALID_PRINCIPAL_NAME", "{} is a group, and a token is for a user.", QuoteName(name));
  const int64_t now = state_->env.clock.NowMicros();
  return principals.CreateToken(name, now,
                                lifetime_micros ? now + std::clamp<int64_t>(*lifetime_micros, 0, INT64_MAX - now) : 0);
}

Result<std::vector<TokenInfo>> Session::ListTokens() {
  std::vector<TokenInfo> tokens;
  for (const TokenRecord& token : TRY(TRY(state_->Tokens()).Tokens()))
    tokens.push_back({token.id, token.principal, token.created_micros,
                      token.expires_micros != 0 ? std::optional(token.expires_micros) : std::nullopt});
  return tokens;
}

Status Session::RevokeToken(const std::string& id) {
  // The message does not repeat it, as it may be a token.
  return TRY(TRY(state_->Tokens()).DeleteToken(id)) ? Status() : Fail("TOKEN_NOT_FOUND", "No token has that id.");
}

Result<std::optional<std::string>> Session::Authenticate(std::string_view token) {
  const std::optional<TokenRecord> found = TRY(TRY(state_->Tokens()).FindToken(token));
  if (!found || (found->expires_micros != 0 && found->expires_micros <= state_->env.clock.NowMicros()))
    return std::nullopt;
  return found->principal;
}

void Session::Cancel() noexcept { state_->monitor.cancelled = true; }

LoadProgress Session::Progress() const { return {state_->monitor.bytes_done, state_->monitor.bytes_total}; }

Result<std::string> WithLiterals(std::string_view script, const std::map<std::string, std::string>& named,
                                 const std::vector<std::string>& positional) {
  std::string result;
  size_t copied = 0;
  size_t markers = 0;
  const auto text_of = [&](Token token) { return script.substr(token.span.begin, token.span.end - token.span.begin); };
  const auto replace = [&](SourceSpan span, const std::string& literal) {
    result.append(script.substr(copied, span.begin - copied)).append(" " + literal + " ");
    copied = span.end;
  };
  Lexer lexer(script);
  Token before;
  Token last;
  for (Token token = lexer.Next(); token.kind != TokenKind::kEnd; token = lexer.Next()) {
    if (text_of(token) == "?" && markers++ < positional.size()) replace(token.span, positional[markers - 1]);
    // `column:name` is a JSON path.
    const bool is_path = before.span.end == last.span.begin && before.kind != TokenKind::kEnd &&
                         (before.kind != TokenKind::kSymbol || text_of(before) == ")" || text_of(before) == "]");
    if (text_of(last) == ":" && last.span.end == token.span.begin && !is_path) {
      if (const auto found = named.find(std::string(text_of(token))); found != named.end())
        replace({last.span.begin, token.span.end}, found->second);
    }
    before = std::exchange(last, token);
  }
  if (markers != positional.size())
    return Fail("UNBOUND_SQL_PARAMETER", "There are {} values for {} `?`.", positional.size(), markers);
  return result.append(script.substr(copied));
}

bool IsCompleteScript(std::string_view text) { return EndsInCompleteStatement(text); }

bool MayHoldSecret(std::string_view text) {
  return !SqlSource(std::string(text)).MayShow({0, static_cast<uint32_t>(text.size())});
}

std::string_view Version() { return LAKELOAD_VERSION; }

}  // namespace lakeload
