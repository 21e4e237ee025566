#pragma once

#include <csignal>

#include "lakeload/session.h"

namespace lakeload {

/// Makes a closed pipe and a file-size limit errors of the write that meets them, in place of a silent death.
void IgnoreWriteSignals();

/// Makes Ctrl-C end the read that is waiting for a line, and not the program.
void LetInterruptEndReads();

/// While one exists, Ctrl-C and SIGTERM cancel the session's statement. A second Ctrl-C ends the program at once.
class CancelOnSignal {
 public:
  explicit CancelOnSignal(Session& session);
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

}  // namespace lakeload
