#include "statements.h"

#include <algorithm>
#include <array>
#include <utility>

#include "api.h"

namespace lakeload {
namespace {

using enum StatementState;
using Clock = std::chrono::steady_clock;

constexpr int kMostRunning = 16;
constexpr int kMostRunningEach = 8;
constexpr size_t kMostPending = 512;
constexpr int kMostPendingEach = 64;
constexpr int64_t kMostPendingBytesEach = 64 << 20;
constexpr size_t kMostEnded = 100'000;
constexpr int64_t kMostHeldBytes = 512 << 20;
constexpr std::chrono::hours kKeptFor(1);
constexpr size_t kMostNotices = 100;

Status Cancelled() { return std::unexpected(Error{"CANCELLED", "The statement was cancelled, and changed nothing."}); }

int64_t SizeOf(const StatementRequest& request) {
  size_t size = request.script.size() + request.prelude.size();
  for (const auto& [name, value] : request.bindings.parameters) size += name.size() + value.size();
  return static_cast<int64_t>(size);
}

int64_t SizeOf(const StatementStatus& status) {
  size_t size = status.error.message.size();
  for (const std::string& notice : status.notices) size += notice.size();
  if (!status.result) return static_cast<int64_t>(size);
  for (const ResultColumn& column : status.result->columns)
    size += sizeof column + column.name.size() + column.type.size();
  return static_cast<int64_t>(size) + status.result->byte_count;
}

}  // namespace

struct Statements::Entry {
  StatementRequest request;
  StatementStatus status;
  bool is_cancelled = false;
  // While the script runs.
  Session* session = nullptr;
  // Of the last change of state.
  Clock::time_point since = Clock::now();
  std::condition_variable has_ended;

  [[nodiscard]] AuditEvent Event(std::string outcome) const {
    return {.principal = request.principal,
            .peer = request.peer,
            .action = request.peer.empty() ? "scheduled refresh" : "statement",
            .subject = status.id,
            .outcome = std::move(outcome)};
  }
};

std::string StateName(StatementState state) {
  return std::to_array({"PENDING", "RUNNING", "SUCCEEDED", "FAILED", "CANCELED"}).at(std::to_underlying(state));
}

Statements::Statements(std::string warehouse, Records& records) : warehouse_(std::move(warehouse)), records_(records) {
  for (const char* gauge : {"statements_pending", "statements_running", "result_bytes"}) records_.Count(gauge, 0);
  for (int i = 0; i < kMostRunning; ++i) workers_.emplace_back([this] { Work(); });
}

Statements::~Statements() { Stop(); }

Result<Statements::Handle> Statements::Submit(StatementRequest request) {
  auto entry = std::make_shared<Entry>(std::move(request));
  entry->status = {.id = RandomId(), .asked = entry->request.result};
  const std::scoped_lock lock(mutex_);
  if (is_stopping_) return std::unexpected(Error{"TEMPORARILY_UNAVAILABLE", "The server is stopping."});
  Load& load = loads_[entry->request.principal];
  if (pending_.size() >= kMostPending || load.pending >= kMostPendingEach ||
      load.pending_bytes >= kMostPendingBytesEach)
    return std::unexpected(Error{"REQUEST_LIMIT_EXCEEDED", "Too many statements are waiting. Try again shortly."});
  ++load.pending;
  load.pending_bytes += SizeOf(entry->request);
  records_.Count("statements_pending", 1);
  by_id_[entry->status.id] = entry;
  pending_.push_back(entry);
  has_work_.notify_one();
  return entry;
}

Result<Statements::Handle> Statements::Find(const std::string& principal, const std::string& id) {
  const std::scoped_lock lock(mutex_);
  Forget();
  const auto found = by_id_.find(id);
  if (found != by_id_.end() && found->second->request.principal == principal) return found->second;
  return std::unexpected(
      Error{"STATEMENT_NOT_FOUND", "You have no statement with this id, or its result has expired."});
}

StatementStatus Statements::Await(const Handle& statement, std::chrono::seconds longest) {
  std::unique_lock lock(mutex_);
  statement->has_ended.wait_for(lock, longest, [&] { return statement->status.has_ended(); });
  return statement->status;
}

void Statements::Cancel(const Handle& statement) {
  const std::scoped_lock lock(mutex_);
  CancelLocked(statement);
}

void Statements::Stop() {
  const std::scoped_lock lock(mutex_);
  is_stopping_ = true;
  // Ending one can make the map forget others.
  for (const auto& [id, statement] : std::map(by_id_)) CancelLocked(statement);
  has_work_.notify_all();
}

void Statements::CancelLocked(const Handle& statement) {
  statement->is_cancelled = true;
  if (statement->session != nullptr) statement->session->Cancel();
  if (std::erase(pending_, statement) > 0) End(statement, Cancelled());
}

void Statements::Move(Entry& entry, StatementState state) {
  Load& load = loads_[entry.request.principal];
  const Clock::time_point now = Clock::now();
  if (entry.status.state == kPending) {
    --load.pending;
    load.pending_bytes -= SizeOf(entry.request);
    records_.Count("statements_pending", -1);
  } else {
    --load.running;
    records_.Count("statements_running", -1);
    records_.Count("statement_seconds_total", std::chrono::duration<double>(now - entry.since).count());
  }
  if (state == kRunning) {
    ++load.running;
    records_.Count("statements_running", 1);
  }
  entry.status.state = state;
  entry.since = now;
}

void Statements::End(const Handle& statement, const Status& outcome) {
  StatementStatus& status = statement->status;
  if (!outcome) status.error = outcome.error();
  Move(*statement, outcome ? kSucceeded : (status.error.error_class == "CANCELLED" ? kCanceled : kFailed));
  records_.Count("statements_total", 1, "state=\"" + StateName(status.state) + "\"");
  // Assigning empty texts would keep their memory.
  std::exchange(statement->request, {.principal = statement->request.principal});
  held_bytes_ += SizeOf(status);
  records_.Count("result_bytes", static_cast<double>(SizeOf(status)));
  ended_.push_back(statement);
  statement->has_ended.notify_all();
  Forget();
}

void Statements::Forget() {
  const auto forget = [&](const Handle& statement) {
    held_bytes_ -= SizeOf(statement->status);
    records_.Count("result_bytes", -static_cast<double>(SizeOf(statement->status)));
    by_id_.erase(statement->status.id);
  };
  for (; !ended_.empty() && (ended_.size() > kMostEnded || ended_.front()->since + kKeptFor < Clock::now());
       ended_.pop_front())
    forget(ended_.front());
  // Large results go first, so that they do not take the outcomes of others' loads with them.
  for (int64_t least = 1 << 20; held_bytes_ > kMostHeldBytes; least /= 32) {
    std::erase_if(ended_, [&](const Handle& statement) {
      const bool goes = held_bytes_ > kMostHeldBytes && SizeOf(statement->status) >= least;
      if (goes) forget(statement);
      return goes;
    });
  }
}

Statements::Handle Statements::TakeNext() {
  std::unique_lock lock(mutex_);
  while (!is_stopping_) {
    const auto next = std::ranges::find_if(
        pending_, [&](const Handle& each) { return loads_[each->request.principal].running < kMostRunningEach; });
    if (next == pending_.end()) {
      has_work_.wait(lock);
      continue;
    }
    Handle entry = *next;
    pending_.erase(next);
    Move(*entry, kRunning);
    if (!pending_.empty()) has_work_.notify_one();
    return entry;
  }
  return nullptr;
}

void Statements::Work() {
  while (const Handle entry = TakeNext()) {
    AuditEvent start = entry->Event("STARTED");
    start.sql = entry->request.text;
    records_.Audit(start);
    auto result = std::make_shared<EncodedResult>();
    const Status outcome = Execute(*entry, *result);
    records_.Audit(entry->Event(outcome ? "SUCCEEDED" : outcome.error().error_class));
    const std::scoped_lock lock(mutex_);
    if (outcome) entry->status.result = std::move(result);
    End(entry, outcome);
  }
}

Status Statements::Execute(Entry& entry, EncodedResult& result) {
  const StatementRequest& request = entry.request;
  const auto note = [&](const std::string& notice) {
    const std::scoped_lock lock(mutex_);
    if (entry.status.notices.size() < kMostNotices) entry.status.notices.push_back(notice);
  };
  Result<Session> session = Session::Open({.warehouse = warehouse_, .on_notice = note, .principal = request.principal});
  if (!session) return std::unexpected(session.error());
  if (Status prepared = session->Execute(request.prelude); !prepared) return prepared;
  std::unique_lock lock(mutex_);
  if (entry.is_cancelled) return Cancelled();
  entry.session = &*session;
  lock.unlock();
  Status outcome = session->Execute(request.script, request.bindings, [&](ResultSet& rows) {
    return EncodeResult(rows, request.result).transform([&](EncodedResult last) { result = std::move(last); });
  });
  lock.lock();
  entry.session = nullptr;
  return outcome;
}

}  // namespace lakeload
