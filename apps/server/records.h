#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "server.h"

namespace lakeload {

struct AuditEvent {
  /// Empty if the client is not known.
  std::string principal;
  std::string peer;
  std::string action;
  /// A statement's id or a file's path.
  std::string subject;
  std::string_view sql;
  /// `STARTED`, `SUCCEEDED`, or the class of an error, whose message could quote a secret.
  std::string outcome;
};

/// The audit log and the metrics. Thread-safe.
class Records {
 public:
  static Result<std::unique_ptr<Records>> Open(const std::string& warehouse, const ServerListener& listener);
  Records(std::string path, const ServerListener& listener) : path_(std::move(path)), listener_(listener) {}

  void Audit(const AuditEvent& event);
  void Tell(const std::string& message) const { listener_.on_message(message); }

  /// `labels` as in `state="FAILED"`. The name must be among those that Metrics explains.
  void Count(const std::string& name, double amount, const std::string& labels = {});
  /// In Prometheus' text format.
  [[nodiscard]] std::string Metrics();

 private:
  Status Append(std::string_view line) const;

  std::string path_;
  const ServerListener& listener_;
  std::mutex mutex_;
  std::map<std::string, std::map<std::string, double>> series_;
  time_t last_stranger_second_ = 0;
};

}  // namespace lakeload
