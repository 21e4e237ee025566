#pragma once

#include <csignal>
#include <thread>

#include "lakeload/session.h"

namespace lakeload {

/// Makes a closed pipe and a file-size limit errors of the write that meets them, in place of a silent death.
void IgnoreWriteSignals();

/// Makes Ctrl-C end the read that is waiting for a line, and not the program.
void LetInterruptEndReads();

/// While one exists, Ctrl-C and SIGTERM cancel the session's statement. A second Ctrl-C ends the program at once.
class CancelOnSignal {
 public:
  /// Without a session, it only notes the signal.
  explicit CancelOnSignal(Session* session);
  CancelOnSignal(const CancelOnSignal&) = delete;
  CancelOnSignal& operator=(const CancelOnSignal&) = delete;
  ~CancelOnSignal();

  /// Whether a SIGTERM has come.
  static bool AskedToTerminate();
  /// Whether that or Ctrl-C has.
  static bool AskedToStop();

 private:
  Session* outer_session_;
  struct sigaction outer_interrupt_;
  struct sigaction outer_terminate_;
};

/// While one exists, Ctrl-C and SIGTERM request a stop of its token.
class StopOnSignal {
 public:
  StopOnSignal();

  [[nodiscard]] std::stop_token token() const { return source_.get_token(); }

 private:
  CancelOnSignal handlers_{nullptr};
  std::stop_source source_;
  std::jthread watcher_;
};

}  // namespace lakeload
