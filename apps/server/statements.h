#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "lakeload/session.h"
#include "records.h"
#include "results.h"

namespace lakeload {

struct StatementRequest {
  std::string principal;
  /// Empty for a scheduled refresh.
  std::string peer;
  /// As the client wrote it.
  std::string text;
  /// With the values of typed parameters in it.
  std::string script;
  Bindings bindings;
  /// Runs first: USE statements.
  std::string prelude;
  ResultRequest result;
};

enum class StatementState : uint8_t { kPending, kRunning, kSucceeded, kFailed, kCanceled };

/// As Databricks spells it.
std::string StateName(StatementState state);

/// A statement at one moment.
struct StatementStatus {
  std::string id;
  StatementState state = StatementState::kPending;
  ResultRequest asked;
  Error error;
  std::vector<std::string> notices;
  /// Set once it has succeeded.
  std::shared_ptr<const EncodedResult> result;

  [[nodiscard]] bool has_ended() const { return state > StatementState::kRunning; }
};

/// Runs statements, each in a new session of its principal, and keeps their outcomes for a while. Thread-safe.
class Statements {
 public:
  /// A statement's place in the queue, and later its outcome.
  struct Entry;
  using Handle = std::shared_ptr<Entry>;

  Statements(std::string warehouse, Records& records);
  ~Statements();

  /// Fails if too many wait.
  Result<Handle> Submit(StatementRequest request);
  /// The statements of others look like those that do not exist.
  Result<Handle> Find(const std::string& principal, const std::string& id);
  /// Returns when the statement has ended or the time is up.
  StatementStatus Await(const Handle& statement, std::chrono::seconds longest = {});
  void Cancel(const Handle& statement);
  /// Cancels all, and takes no more.
  void Stop();

 private:
  struct Load {
    int pending = 0;
    int running = 0;
    int64_t pending_bytes = 0;
  };

  void Work();
  Handle TakeNext();
  Status Execute(Entry& entry, EncodedResult& result);
  // These need the lock.
  void CancelLocked(const Handle& statement);
  void Move(Entry& entry, StatementState state);
  void End(const Handle& statement, const Status& outcome);
  void Forget();

  std::string warehouse_;
  Records& records_;
  std::mutex mutex_;
  std::condition_variable has_work_;
  bool is_stopping_ = false;
  std::map<std::string, Handle> by_id_;
  std::deque<Handle> pending_;
  std::deque<Handle> ended_;
  std::map<std::string, Load> loads_;
  int64_t held_bytes_ = 0;
  std::vector<std::jthread> workers_;
};

}  // namespace lakeload
