#include "status_line.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <ranges>
#include <string>

#include "terminal_text.h"

namespace lakeload {

std::jthread StatusLine::Follow(const Session& session) {
  if (isatty(STDERR_FILENO) == 0) return {};
  return std::jthread([this, &session](const std::stop_token& stop) {
    std::condition_variable_any stopped;
    std::unique_lock lock(mutex_);
    while (!stopped.wait_for(lock, stop, std::chrono::milliseconds(100), [&] { return stop.stop_requested(); })) {
      Draw(session.Progress());
    }
    ClearLocked();
  });
}

void StatusLine::Draw(LoadProgress progress) {
  if (progress.bytes_total == 0) {
    ClearLocked();
    return;
  }
  constexpr size_t kBarCells = 30;
  const double total_mb = static_cast<double>(progress.bytes_total) / 1e6;
  const double done_mb = std::clamp(static_cast<double>(progress.bytes_done) / 1e6, 0.0, total_mb);
  std::string bar(static_cast<size_t>(kBarCells * done_mb / total_mb), '#');
  bar.resize(kBarCells, '.');
  std::fprintf(stderr, "\r[%s] %3.0f%%  %.1f of %.1f MB\x1B[K", bar.c_str(), 100 * done_mb / total_mb, done_mb,
               total_mb);
  is_drawn_ = true;
}

void StatusLine::ClearLocked() {
  if (is_drawn_) std::fputs("\r\x1B[K", stderr);
  is_drawn_ = false;
}

void StatusLine::Clear() {
  const std::scoped_lock lock(mutex_);
  ClearLocked();
}

void StatusLine::Print(std::string_view message, std::FILE* to) {
  std::string text;
  for (const auto line : std::views::split(message, '\n')) text += ForTerminal(std::string_view(line)).text + "\n";
  const std::scoped_lock lock(mutex_);
  ClearLocked();
  std::fputs(text.c_str(), to);
  std::fflush(to);
}

}  // namespace lakeload
