#include "lakeload/session.h"

#include <utility>

#include <cstdlib>
#include "base/text.h"
#include "catalog/principals.h"
#include "catalog/secret_scopes.h"
#include "commands/commands.h"
#include "commands/flows/copy_into.h"
#include "commands/flows/streams.h"
#include "commands/session/result_rows.h"
#include "commands/session/script.h"
#include "commands/session/state.h"
#include "sources/registry.h"
#include "sql/parser.h"

namespace lakeload {
Result<std::unique_ptr<SessionState>> SessionState::Open(SessionOptions options) {
  std::string principal = options.principal.empty() ? std::string(kAdministrator) : ToLower(options.principal);
  // An executor reads and writes files itself, so nothing could hold it to a user's privileges.
  if (options.executors && principal != kAdministrator)
    return Fail(kPermissionDenied, "Only {} may use executors.", kAdministrator);
  auto storage = std::make_unique<CloudStorage>(LocalStorage(), SystemClock());
  const Env env{*storage, SystemClock()};
  std::unique_ptr<Catalog> catalog = TRY(Catalog::Open(env, options.warehouse));
  auto state = std::make_unique<SessionState>(std::move(storage), std::move(catalog), std::move(principal),
                                              std::move(options.executors));
  // NOLINTNEXTLINE(concurrency-mt-unsafe): the library never changes the environment.
  if (const char* schema = std::getenv("LAKELOAD_SCHEMA"); schema != nullptr && *schema != '\0')
    TRY(state->resolver.MakeCurrent(ObjectKind::kSchema, TRY(ParseTableName(schema))));
  if (options.on_notice) {
    state->monitor.on_notice = [show = std::move(options.on_notice), redactor = state->authority.redactor](
                                   const std::string& text) { show(redactor->Redacted(text)); };
  }
  return state;
}

Status SessionState::Guarded(const std::function<Status()>& body) {
  ++depth;
  Status status = Catching("INTERNAL_ERROR", "The statement failed", body);
  // A statement inside foreachBatch must not use up the cancellation that is meant for its stream.
  if (--depth == 0) monitor.cancelled = false;
  if (!status) status.error().message = authority.redactor->Redacted(std::move(status.error().message));
  return status;
}

Status SessionState::RunCommand(const SqlSource& source, const Command& command,
                                const Session::ResultHandler& on_result) {
  // A stream keeps what it has opened while its foreachBatch runs statements.
  if (depth == 1) authority.Reset();
  TRY(monitor.CheckCancelled());
  const FullName& schema = resolver.current_schema();
  PlanContext planning{env,
                       resolver,
                       monitor,
                       {zone, env.clock.NowMicros(), schema[0], schema[1]},
                       AllSourceKinds(),
                       [this](const BoundQuery& query) {
                         return engine.Run(query).and_then([](const StreamPtr& rows) { return ReadRows(*rows); });
                       }};
  planning.objects = &objects;
  objects.defines_table_rules = false;
  objects.describe = [this](const PlanContext& inside, const std::string& statement) {
    Resolver names = inside.resolver;
    const SqlSource text(statement);
    return ScanDescription({inside.env, names, zone, monitor, text, engine, inside, settings}, statement);
  };
  const CommandContext context{env, resolver, zone, monitor, source, engine, planning, settings};
  Result<CommandResult> result = command(context);
  if (result && result->feeds_tables && depth == 1) resolver.RecordLineage(env.clock.NowMicros(), monitor);
  monitor.bytes_total = 0;
  monitor.bytes_done = 0;
  const std::unique_ptr<ResultSet> rows = ToResultSet(TRY(std::move(result)), zone, *authority.redactor);
  if (on_result && !rows->columns().empty()) return on_result(*rows);
  // A query fails even if no one reads its rows.
  while (TRY(rows->Next())) {
  }
  return {};
}

Status SessionState::AsStatement(const std::function<Status(const CommandContext&)>& body) {
  const auto run = [&](const CommandContext& context) {
    return body(context).transform([] { return CommandResult{.feeds_tables = false}; });
  };
  return Guarded([&] { return RunCommand(SqlSource(), run, {}); });
}

Result<Session> Session::Open(SessionOptions options) { return Session(TRY(SessionState::Open(std::move(options)))); }

Session::Session(std::unique_ptr<SessionState> state) : state_(std::move(state)) {}
Session::Session(Session&& other) noexcept = default;
Session& Session::operator=(Session&& other) noexcept = default;
Session::~Session() = default;

Status Session::Execute(std::string_view script, const Bindings& bindings, const ResultHandler& on_result) {
  return state_->Guarded([&] { return RunScript(*state_, script, bindings, on_result); });
}

Status Session::Load(const FolderLoad& load, const ResultHandler& on_result) {
  const auto run = [&](const CommandContext& context) -> Result<CommandResult> {
    if (!load.watches) return RunFolderLoad(context, load);
    TRY(WatchFolder(context, load, [&](CommandResult batch) {
      return on_result ? on_result(*ToResultSet(std::move(batch), context.zone, *state_->authority.redactor))
                       : Status();
    }));
    return CommandResult();
  };
  return state_->Guarded([&] { return state_->RunCommand(SqlSource(), run, on_result); });
}

Status Session::RunStream(const StreamJob& job) {
  const auto run = [&](const CommandContext& context) {
    return RunStreamJob(context, job).transform([] { return CommandResult(); });
  };
  return state_->Guarded([&] { return state_->RunCommand(SqlSource(job.query), run, {}); });
}

Result<std::optional<QueryDescription>> Session::Describe(std::string_view script) {
  std::optional<QueryDescription> description;
  TRY(state_->Guarded([&]() -> Status {
    ScriptParser parser = ParserFor(*state_, script, {}, {});
    const std::optional<ParsedStatement> parsed = TRY(parser.Next());
    const auto* statement = parsed ? std::get_if<QueryStatement>(&parsed->statement) : nullptr;
    if (statement == nullptr || TRY(parser.Next())) return {};
    const auto bind = [&](const CommandContext& context) -> Result<CommandResult> {
      const Resolver resolver = state_->pipeline_names ? state_->pipeline_names(context) : context.resolver;
      const BoundQuery query =
          TRY(Binder(context.planning.With(resolver), context.source).BindQuery(*statement->query));
      description = {std::string(parsed->source.text()), ResultColumnsOf(query.ToSchema()),
                     context.planning.shared->has_stream};
      return CommandResult();
    };
    return state_->RunCommand(parsed->source, bind, {});
  }));
  return description;
}

Result<std::string> Session::ResolvePath(std::string_view path) const {
  return TRY(state_->resolver.ResolvePath(path, Use::kDescribe)).path;
}

Result<std::string> Session::Secret(std::string_view scope, std::string_view key) {
  std::optional<std::string> value;
  TRY(state_->AsStatement([&](const CommandContext& context) -> Status {
    value = TRY(FindScopedSecret(context.resolver, scope, key));
    return {};
  }));
  if (!value) return SecretNotFound(scope, key);
  return *std::move(value);
}

std::string Session::Redacted(std::string text) const { return state_->authority.redactor->Redacted(std::move(text)); }

Result<Session> Session::Fork() const {
  Session fork =
      TRY(Open({state_->catalog->warehouse(), state_->monitor.on_notice, state_->principal, state_->executors}));
  SessionState& copy = *fork.state_;
  copy.resolver.Follow(state_->resolver);
  copy.authority.redactor = state_->authority.redactor;
  copy.zone = state_->zone;
  copy.settings = state_->settings;
  copy.objects = state_->objects;
  return fork;
}

void Session::Cancel() noexcept { state_->monitor.cancelled = true; }

LoadProgress Session::Progress() const { return {state_->monitor.bytes_done, state_->monitor.bytes_total}; }

std::string_view Version() { return LAKELOAD_VERSION; }

}  // namespace lakeload
