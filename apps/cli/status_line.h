#pragma once

#include <mutex>
#include <string_view>
#include <thread>

#include <cstdio>
#include "lakeload/session.h"

namespace lakeload {

/// Standard error: messages, and below them on a terminal a bar for the running load.
class StatusLine {
 public:
  /// Keeps the bar up to date until the returned thread is destroyed.
  [[nodiscard]] std::jthread Follow(const Session& session);
  /// Takes the bar off the screen until it is next drawn.
  void Clear();
  /// Control characters, as in a file's name, are escaped.
  void Print(std::string_view message, std::FILE* to = stderr);

 private:
  void Draw(LoadProgress progress);
  void ClearLocked();

  std::mutex mutex_;
  bool is_drawn_ = false;
};

}  // namespace lakeload
