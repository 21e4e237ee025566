#include "sources/database/client.h"

#include <arrow-adbc/adbc_driver_manager.h>
#include <arrow/c/bridge.h>
#include <arrow/record_batch.h>
#include <dlfcn.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "base/text.h"

namespace lakeload {
namespace {

// A driver may leave threads behind, so none is ever unloaded.
AdbcStatusCode FindDriver(const DriverSettings& settings, const AdbcDriver*& found, AdbcError* error) {
  static std::mutex mutex;
  static auto& drivers = *new std::map<std::pair<std::string, std::string>, AdbcDriver>();
  const std::scoped_lock lock(mutex);
  const auto [slot, is_new] = drivers.try_emplace({settings.driver, settings.entrypoint});
  found = &slot->second;
  if (!is_new) return ADBC_STATUS_OK;
  // Ours lie on this program's search path, which is not the manager's.
  void* bundled = settings.is_bundled ? dlopen(settings.driver.c_str(), RTLD_NOW | RTLD_LOCAL) : nullptr;
  const AdbcStatusCode code =
      bundled != nullptr
          ? AdbcLoadDriverFromInitFunc(reinterpret_cast<AdbcDriverInitFunc>(dlsym(bundled, "AdbcDriverInit")),
                                       ADBC_VERSION_1_1_0, &slot->second, error)
          : AdbcFindLoadDriver(settings.driver.c_str(),
                               settings.entrypoint.empty() ? nullptr : settings.entrypoint.c_str(), ADBC_VERSION_1_1_0,
                               ADBC_LOAD_FLAG_DEFAULT, nullptr, &slot->second, error);
  if (code != ADBC_STATUS_OK) drivers.erase(slot);
  return code;
}

class Client final : public DatabaseClient, public std::enable_shared_from_this<Client> {
 public:
  Client(DriverSettings settings, const Monitor& monitor) : settings_(std::move(settings)), monitor_(monitor) {}
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client() override {
    watcher_ = {};
    if (connection_.private_data != nullptr) std::ignore = Call("", driver_->ConnectionRelease, &connection_);
    if (database_.private_data != nullptr) std::ignore = Call("", driver_->DatabaseRelease, &database_);
  }

  Status Connect() {
    TRY(Call("DATABASE_DRIVER_NOT_FOUND", FindDriver, settings_, driver_));
    TRY(Call(kDatabaseUnreachable, driver_->DatabaseNew, &database_));
    for (const auto& [key, value] : settings_.database_options)
      TRY(Call("INVALID_OPTIONS", driver_->DatabaseSetOption, &database_, key.c_str(), value.c_str()));
    TRY(Call(kDatabaseUnreachable, driver_->DatabaseInit, &database_));
    TRY(Call(kDatabaseUnreachable, driver_->ConnectionNew, &connection_));
    TRY(Call(kDatabaseUnreachable, driver_->ConnectionInit, &connection_, &database_));
    watcher_ =
        WatchForCancellation(monitor_, [this] { std::ignore = Call("", driver_->ConnectionCancel, &connection_); });
    return {};
  }

  Result<Answer> Query(const std::string& sql) override {
    auto statement = std::make_unique<Statement>(shared_from_this());
    ArrowArrayStream stream{};
    TRY(statement->Run(sql, &stream));
    std::shared_ptr<arrow::Schema> schema = TRY(statement->Import(stream));
    return Answer{std::move(schema), std::move(statement)};
  }

  Status Execute(const std::string& sql) override { return Statement(shared_from_this()).Run(sql, nullptr); }

  void TurnOffAutocommit() override {
    std::ignore = Call("", driver_->ConnectionSetOption, &connection_, ADBC_CONNECTION_OPTION_AUTOCOMMIT,
                       ADBC_OPTION_VALUE_DISABLED);
  }

 private:
  class Statement final : public BatchStream {
   public:
    explicit Statement(std::shared_ptr<Client> client) : client_(std::move(client)), driver_(*client_->driver_) {}
    Statement(const Statement&) = delete;
    Statement& operator=(const Statement&) = delete;
    ~Statement() override {
      reader_.reset();
      if (handle_.private_data != nullptr) std::ignore = client_->Call("", driver_.StatementRelease, &handle_);
    }

    Status Run(const std::string& sql, ArrowArrayStream* stream) {
      TRY(client_->monitor_.CheckCancelled());
      TRY(client_->Call(kDatabaseQueryFailed, driver_.StatementNew, &client_->connection_, &handle_));
      TRY(client_->Call(kDatabaseQueryFailed, driver_.StatementSetSqlQuery, &handle_, sql.c_str()));
      return client_->Call(kDatabaseQueryFailed, driver_.StatementExecuteQuery, &handle_, stream, nullptr);
    }

    Result<std::shared_ptr<arrow::Schema>> Import(ArrowArrayStream& stream) {
      const arrow::Status status = arrow::ImportRecordBatchReader(&stream).Value(&reader_);
      if (!status.ok()) return client_->Explain(kDatabaseQueryFailed, status.message());
      return reader_->schema();
    }

    Result<BatchPtr> Next() override {
      TRY(client_->monitor_.CheckCancelled());
      BatchPtr batch;
      const arrow::Status status = reader_->ReadNext(&batch);
      if (!status.ok()) return client_->Explain(kDatabaseQueryFailed, status.message());
      return batch;
    }

   private:
    std::shared_ptr<Client> client_;
    const AdbcDriver& driver_;
    AdbcStatement handle_{};
    std::shared_ptr<arrow::RecordBatchReader> reader_;
  };

  template <typename Function, typename... Args>
  Status Call(ErrorClass error_class, Function function, Args&&... args) const {
    AdbcError error{};
    const AdbcStatusCode code = function(std::forward<Args>(args)..., &error);
    const std::string message = error.message != nullptr ? error.message : AdbcStatusCodeMessage(code);
    if (error.release != nullptr) error.release(&error);
    if (code == ADBC_STATUS_OK) return {};
    return Explain(error_class, message);
  }

  [[nodiscard]] Failure Explain(ErrorClass error_class, std::string message) const {
    if (const Status running = monitor_.CheckCancelled(); !running) return Failure(running.error());
    message = settings_.Redacted(std::move(message));
    // Drivers end with the query, which is ours and not the user's.
    message.resize(
        std::min({message.size(), message.find("\nLINE "), message.find("\nQuery was:"), message.find("\nquery:")}));
    return Fail(error_class, "{}: {}", settings_.shown, Trim(message));
  }

  DriverSettings settings_;
  const Monitor& monitor_;
  const AdbcDriver* driver_ = nullptr;
  AdbcDatabase database_{};
  AdbcConnection connection_{};
  std::jthread watcher_;
};

}  // namespace

std::string DriverSettings::Redacted(std::string message) const {
  for (const std::string& secret : secrets) message = ReplaceAll(message, secret, "***");
  return message;
}

Result<std::shared_ptr<DatabaseClient>> ConnectByAdbc(DriverSettings settings, const Monitor& monitor) {
  auto client = std::make_shared<Client>(std::move(settings), monitor);
  TRY(client->Connect());
  return client;
}

std::jthread WatchForCancellation(const Monitor& monitor, std::function<void()> interrupt) {
  return std::jthread([&monitor, interrupt = std::move(interrupt)](const std::stop_token& stop) {
    std::mutex mutex;
    std::condition_variable_any stopped;
    std::unique_lock lock(mutex);
    while (!stopped.wait_for(lock, stop, std::chrono::milliseconds(100), [&] { return stop.stop_requested(); })) {
      if (monitor.cancelled) interrupt();
    }
  });
}

}  // namespace lakeload
