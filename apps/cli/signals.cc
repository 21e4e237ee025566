#include "signals.h"

#include <atomic>
#include <condition_variable>
#include <mutex>

namespace lakeload {
namespace {

std::atomic<Session*> running_session = nullptr;
std::atomic<bool> asked_to_terminate = false;
std::atomic<bool> asked_to_stop = false;

void Cancel(int signal) {
  asked_to_stop = true;
  if (signal == SIGTERM) asked_to_terminate = true;
  if (Session* session = running_session) session->Cancel();
}

// Returns the action that it replaces.
struct sigaction Handle(int signal, void (*handler)(int), unsigned flags) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = static_cast<int>(flags);
  struct sigaction previous{};
  sigaction(signal, &action, &previous);
  return previous;
}

}  // namespace

void IgnoreWriteSignals() {
  Handle(SIGPIPE, SIG_IGN, 0);
  Handle(SIGXFSZ, SIG_IGN, 0);
}

void LetInterruptEndReads() {
  Handle(SIGINT, [](int) {}, 0);
}

CancelOnSignal::CancelOnSignal(Session* session) : outer_session_(running_session.exchange(session)) {
  outer_interrupt_ = Handle(SIGINT, Cancel, SA_RESTART | SA_RESETHAND);
  outer_terminate_ = Handle(SIGTERM, Cancel, SA_RESTART);
}

CancelOnSignal::~CancelOnSignal() {
  sigaction(SIGINT, &outer_interrupt_, nullptr);
  sigaction(SIGTERM, &outer_terminate_, nullptr);
  running_session = outer_session_;
}

bool CancelOnSignal::AskedToTerminate() { return asked_to_terminate; }

bool CancelOnSignal::AskedToStop() { return asked_to_stop; }

// A signal handler may not take the locks that a request to stop needs, so a thread passes the signal on.
StopOnSignal::StopOnSignal()
    : watcher_([source = source_](const std::stop_token& destroyed) {
        std::mutex mutex;
        std::unique_lock lock(mutex);
        std::condition_variable_any pause;
        while (!asked_to_stop && !destroyed.stop_requested())
          pause.wait_for(lock, destroyed, std::chrono::milliseconds(50), [] { return false; });
        source.request_stop();
      }) {}

}  // namespace lakeload
