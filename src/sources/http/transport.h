#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/monitor.h"
#include "sources/http/url.h"
#include "storage/spool.h"

namespace lakeload {

inline constexpr ErrorClass kApiUnavailable{"API_REQUEST_FAILED.UNAVAILABLE", ErrorKind::kUnavailable};

using NamedTexts = std::vector<std::pair<std::string, std::string>>;

struct HttpRequest {
  Url url;
  NamedTexts headers;
  /// If set, it is a POST.
  std::optional<std::string> body;
};

struct HttpReply {
  /// Of the request, after any redirects and without its credentials.
  Url url;
  int status = 0;
  /// By their names in lower case. The values of one that repeats have commas between them.
  std::map<std::string, std::string> headers;
  std::unique_ptr<Spool> body = std::make_unique<Spool>();

  [[nodiscard]] bool IsSuccess() const { return status / 100 == 2; }
  /// Empty if it is absent.
  [[nodiscard]] std::string Header(std::string_view name) const;
  /// Of a header such as Date, in microseconds.
  [[nodiscard]] std::optional<int64_t> TimeIn(std::string_view name) const;
};

struct RetryRules {
  int64_t retries = 5;
  /// How long a server may send nothing.
  int64_t timeout_micros = 0;
};

/// Sends requests, and repeats those that fail for a passing reason. It follows no redirect. Not thread-safe.
class Transport {
 public:
  Transport(Clock& clock, const Monitor& monitor, RetryRules rules);

  /// The last reply, whatever its status.
  Result<HttpReply> Send(const HttpRequest& request);
  /// Ends early, with an error, if the statement is cancelled.
  Status Sleep(int64_t micros);

  [[nodiscard]] Clock& clock() const { return clock_; }

 private:
  /// Gives curl's code.
  Result<int> SendOnce(const HttpRequest& request, HttpReply& reply);
  [[nodiscard]] std::optional<int64_t> StatedWait(const HttpReply& reply) const;

  Clock& clock_;
  const Monitor& monitor_;
  RetryRules rules_;
  std::shared_ptr<void> curl_;
  // The origin of the last reply.
  std::string reached_;
};

/// Whether the texts can stand in a request as they are.
bool IsHeaderName(std::string_view name);
bool IsHeaderValue(std::string_view value);

}  // namespace lakeload
