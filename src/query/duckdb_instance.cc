#include "query/duckdb_instance.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>

#include "base/random.h"
#include "base/threads.h"
#include "storage/path.h"

namespace lakeload {

Result<std::unique_ptr<DuckDbInstance>> DuckDbInstance::Open(const std::string& spill_folder, const Monitor& monitor) {
  TRY(LoadDuckDb());
  auto database = std::make_unique<DuckDbInstance>();
  const int64_t budget = TRY(MemoryBudget::OfProcess())->total_bytes();
  database->most_bytes_ = std::min(TRY(MemorySetting("LAKELOAD_QUERY_MEMORY")).value_or(budget), budget);
  std::vector<std::pair<const char*, std::string>> settings = {
      {"threads", std::to_string(WorkerCount())},
      {"memory_limit", Format("{}B", database->most_bytes_)},
      {"temp_directory", JoinPath(spill_folder, ".spill-" + NewUuid())},
      {"autoinstall_known_extensions", "false"},
      {"autoload_known_extensions", "false"},
      // These would compute an expression for rows in which it must not fail.
      {"disabled_optimizers", "common_subexpressions,reorder_filter,cte_filter_pusher"},
      // The parser bounds nesting, and one level of a user's takes several of ours.
      {"max_expression_depth", "10000"}};
  DuckHandle<duckdb_config, &DuckDbLibrary::destroy_config> config;
  Duck().create_config(config.out());
  for (const auto& [name, value] : settings) {
    if (Duck().set_config(config.get(), name, value.c_str()) == DuckDBSuccess) continue;
    return Fail("INVALID_CONF_VALUE", "The query engine refuses '{}' as its {}.", value, name);
  }
  char* message = nullptr;
  if (Duck().open_ext(nullptr, database->database_.out(), config.get(), &message) != DuckDBSuccess) {
    const std::unique_ptr<char, void (*)(void*)> owned(message, Duck().free);
    return FromDuckDbMessage(message);
  }
  database->callback_connection_ = TRY(database->Connect());
  // DuckDB exempts its spill folder only if this is set once it runs.
  TRY(database->Set("enable_external_access", "false"));
  database->callbacks_ = std::make_unique<Callbacks>(database->callback_connection_.get(), monitor);
  TRY(database->callbacks_->RegisterScan());
  return database;
}

Status DuckDbInstance::Set(std::string_view setting, std::string_view value) const {
  const DuckConnection connection = TRY(Connect());
  DuckHandle<duckdb_prepared_statement, &DuckDbLibrary::destroy_prepare> statement;
  DuckHandle<duckdb_result, &DuckDbLibrary::destroy_result> result;
  const std::string sql = Format("SET {} = '{}'", setting, value);
  if (Duck().prepare(connection.get(), sql.c_str(), statement.out()) != DuckDBSuccess)
    return FromDuckDbMessage(Duck().prepare_error(statement.get()));
  if (Duck().execute_prepared_streaming(statement.get(), result.out()) != DuckDBSuccess)
    return FromDuckDbMessage(Duck().result_error(result.out()));
  return {};
}

Result<MemoryBudget::Share> DuckDbInstance::TakeMemory(const Monitor& monitor, int64_t wanted, bool all) {
  // With less, DuckDB's threads have no room for the buffers that they spill from.
  constexpr int64_t kLeastBytes = 256 << 20;
  constexpr int64_t kBytesPerThread = 64 << 20;
  const std::scoped_lock lock(memory_mutex_);
  if (MemoryBudget::Share running = memory_.lock()) return running;
  const int64_t most = all ? most_bytes_ : std::min(wanted, most_bytes_);
  const int64_t least = all ? most : std::min(kLeastBytes, most);
  MemoryBudget::Share share = TRY(TRY(MemoryBudget::OfProcess())->Take(least, most, monitor));
  TRY(Set("memory_limit", Format("{}B", *share)));
  TRY(Set("threads", std::to_string(std::clamp<size_t>(*share / kBytesPerThread, 1, WorkerCount()))));
  memory_ = share;
  return share;
}

Result<DuckConnection> DuckDbInstance::Connect() const {
  DuckConnection connection;
  if (Duck().connect(database_.get(), connection.out()) != DuckDBSuccess)
    return FromDuckDbMessage("it refuses a connection");
  return connection;
}

Result<std::unique_ptr<PreparedQuery>> PreparedQuery::Prepare(DuckDbInstance& database, const BoundQuery& query,
                                                              const Monitor& monitor) {
  auto prepared = std::make_unique<PreparedQuery>(database.callbacks(), monitor);
  Schema schema = query.ToSchema();
  if (schema.empty()) schema.push_back({"filler", TypeKind::kBoolean});
  prepared->schema_ = ToArrowSchema(schema);
  prepared->sql_ = TRY(WriteDuckDbSql(query, database.callbacks()));
  prepared->connection_ = TRY(database.Connect());
  // A signal handler can only set the monitor's flag, so a thread passes it on.
  prepared->interrupter_ =
      std::jthread([&monitor, connection = prepared->connection_.get()](const std::stop_token& stop) {
        std::mutex mutex;
        std::unique_lock lock(mutex);
        std::condition_variable_any never;
        while (!never.wait_for(lock, stop, std::chrono::milliseconds(50), [&] { return stop.stop_requested(); })) {
          if (monitor.cancelled) Duck().interrupt(connection);
        }
      });
  if (Duck().prepare(prepared->connection_.get(), prepared->sql_.text.c_str(), prepared->statement_.out()) !=
      DuckDBSuccess) {
    return prepared->FailureOf(Duck().prepare_error(prepared->statement_.get()));
  }
  return prepared;
}

Status PreparedQuery::Start(MemoryBudget::Share memory) {
  memory_ = std::move(memory);
  callbacks_.TakeFailure();
  result_ = decltype(result_)();
  if (Duck().execute_prepared_streaming(statement_.get(), result_.out()) == DuckDBSuccess) return {};
  return FailureOf(Duck().result_error(result_.out()));
}

Result<BatchPtr> PreparedQuery::Next() {
  const DuckChunk chunk(Duck().fetch_chunk(result_.get()));
  if (chunk.get() != nullptr) return callbacks_.bridge().ToBatch(chunk.get(), schema_);
  if (const char* message = Duck().result_error(result_.out())) return FailureOf(message);
  memory_ = nullptr;
  TRY(monitor_.CheckCancelled());
  return nullptr;
}

Failure PreparedQuery::FailureOf(const char* message) const {
  TRY(monitor_.CheckCancelled());
  const std::string_view text = message != nullptr ? message : "";
  if (std::optional<Error> own = callbacks_.TakeFailure(); own && text.ends_with("Interrupted!"))
    return Failure(*std::move(own));
  return FromDuckDbMessage(text);
}

}  // namespace lakeload
