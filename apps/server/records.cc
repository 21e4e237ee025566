#include "records.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <charconv>
#include <system_error>
#include <utility>

#include "api.h"

namespace lakeload {
namespace {

constexpr size_t kLongestAuditedText = 4096;

struct Metric {
  std::string_view name;
  std::string_view help;
};

constexpr auto kMetrics = std::to_array<Metric>({
    {"http_requests_total", "Requests answered, by status."},
    {"statements_total", "Statements ended, by state."},
    {"statement_seconds_total", "Time that statements have run."},
    {"statements_pending", "Statements that wait for their turn."},
    {"statements_running", "Statements that run now."},
    {"result_bytes", "Memory that results hold."},
    {"uploaded_bytes_total", "Bytes of completed uploads."},
    {"scheduled_refreshes_total", "Scheduled refreshes ended, by state."},
});

// One of ours is `lake` and 64 hex digits.
bool HoldsToken(std::string_view text) {
  for (size_t at = text.find("lake"); at < kLongestAuditedText; at = text.find("lake", at + 1)) {
    const std::string_view digits = text.substr(at + 4, 64);
    if (digits.size() == 64 && digits.find_first_not_of("0123456789abcdef") == std::string_view::npos) return true;
  }
  return false;
}

std::string_view Auditable(std::string_view text) {
  return MayHoldSecret(text) || HoldsToken(text) ? "(not shown, as it may hold a credential)"
                                                 : text.substr(0, kLongestAuditedText);
}

}  // namespace

Result<std::unique_ptr<Records>> Records::Open(const std::string& warehouse, const ServerListener& listener) {
  auto records = std::make_unique<Records>(warehouse + "/audit.jsonl", listener);
  if (const Status opened = records->Append(""); !opened) return std::unexpected(opened.error());
  return records;
}

// The file is opened for each line, so that it can be moved away at any time.
Status Records::Append(std::string_view line) const {
  const int file = open(path_.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
  const ssize_t written = file < 0 ? -1 : write(file, line.data(), line.size());
  const int code = written < 0 ? errno : ENOSPC;
  if (file >= 0) close(file);
  if (written == std::ssize(line)) return {};
  return std::unexpected(
      Error{"IO_ERROR", "Cannot write the audit log " + path_ + ": " + std::generic_category().message(code) + "."});
}

void Records::Audit(const AuditEvent& event) {
  const WallClock::time_point now = WallClock::now();
  // Strangers must not be able to fill the disk.
  if (event.principal.empty()) {
    const time_t second = WallClock::to_time_t(now);
    const std::scoped_lock lock(mutex_);
    if (std::exchange(last_stranger_second_, second) == second) return;
  }
  std::string line = R"({"format":1,"time":)" + JsonString(IsoTime(now));
  const auto add = [&](const std::string& key, std::string_view text) {
    if (!text.empty()) line += ",\"" + key + "\":" + JsonString(text);
  };
  add("principal", event.principal);
  add("peer", event.peer);
  add("action", event.action);
  add("subject", Auditable(event.subject));
  add("sql", Auditable(event.sql));
  add("outcome", event.outcome);
  if (const Status written = Append(line + "}\n"); !written) Tell(written.error().ToString());
}

void Records::Count(const std::string& name, double amount, const std::string& labels) {
  const std::scoped_lock lock(mutex_);
  series_[name][labels.empty() ? "" : "{" + labels + "}"] += amount;
}

std::string Records::Metrics() {
  const std::scoped_lock lock(mutex_);
  std::string text;
  for (const Metric& metric : kMetrics) {
    const std::string name = "lakeload_" + std::string(metric.name);
    text += "# HELP " + name + " " + std::string(metric.help) + "\n";
    text += "# TYPE " + name + (name.ends_with("_total") ? " counter\n" : " gauge\n");
    for (const auto& [labels, value] : series_[std::string(metric.name)]) {
      std::array<char, 32> digits{};
      text += name + labels + " ";
      text.append(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr) += '\n';
    }
  }
  return text;
}

}  // namespace lakeload
