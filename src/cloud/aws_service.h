#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "base/error.h"

namespace lakeload {

/// Who calls a service, and where. Any field may be empty. Without keys, the machine's own identity applies.
struct AwsLogin {
  std::string region;
  std::string endpoint;
  std::string access_key;
  std::string secret_key;
  std::string session_token;
  std::string role_arn;
  std::string role_external_id;
  std::string role_session_name;
  std::string sts_endpoint;

  /// Without any of these secrets.
  [[nodiscard]] std::string Scrubbed(std::string text) const;
};

struct AwsRequest {
  enum class Method : uint8_t { kPost, kGet, kPut };

  Method method = Method::kPost;
  std::string path = "/";
  std::map<std::string, std::string> headers;
  std::string body;
};

struct AwsReply {
  int status = 0;
  /// By their names in lower case.
  std::map<std::string, std::string> headers;
  std::string body;
  /// The server's time, cut to whole seconds.
  std::optional<int64_t> date_micros;
};

/// Signed requests to one of AWS's services, for those without a client of the SDK's. Thread-safe.
class AwsService {
 public:
  /// `name` is the service's in its host names, such as `kinesis`.
  static Result<std::unique_ptr<AwsService>> Open(const std::string& name, const AwsLogin& login, Clock& clock);
  virtual ~AwsService() = default;

  /// Sends it once. Any reply is a success, whatever its status.
  virtual Result<AwsReply> Send(const AwsRequest& request) = 0;
  [[nodiscard]] virtual const std::string& url() const = 0;
  [[nodiscard]] virtual bool has_answered() const = 0;
};

/// Whether the text can stand in a host's name without leading to another domain.
bool IsAwsRegion(std::string_view text);

}  // namespace lakeload
