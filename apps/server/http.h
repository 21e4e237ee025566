#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "lakeload/result.h"
#include "server.h"

namespace lakeload {

struct HttpRequest {
  std::string method;
  /// Without percent escapes.
  std::string path;
  std::map<std::string, std::string> query;
  /// The client's address.
  std::string peer;
  /// Empty if the request has no such header.
  std::function<std::string(const std::string& name)> header;
  /// Hands the body over in pieces. Fails if it is cut short or longer than `limit`, or with the error of `take`.
  std::function<Status(int64_t limit, const std::function<Status(std::string_view)>& take)> read_body;
  /// Says that the client is known: until it has its reply, it may take its time and is not dropped for another.
  std::function<void()> trust;

  [[nodiscard]] std::string Parameter(const std::string& name) const {
    const auto found = query.find(name);
    return found == query.end() ? "" : found->second;
  }
};

struct HttpReply {
  int status = 200;
  std::string content_type = "application/json";
  std::string body;
  std::map<std::string, std::string> headers;
  /// In place of `body`: `size` bytes that are read as they are sent. The client may ask for a range of them.
  std::function<Result<size_t>(int64_t offset, std::span<char> into)> read;
  int64_t size = 0;
  /// Lives until the reply is sent.
  std::shared_ptr<void> held;
};

/// HTTP/1.1, with or without TLS, and a thread for each connection.
class HttpServer {
 public:
  using Handler = std::function<HttpReply(const HttpRequest&)>;

  /// Refuses an address other than loopback without TLS.
  static Result<std::unique_ptr<HttpServer>> Bind(const ServerOptions& options);
  virtual ~HttpServer() = default;

  /// Such as `http://127.0.0.1:8080`.
  [[nodiscard]] virtual std::string url() const = 0;
  /// Returns after Stop, once every handler has. False if the system ended it instead.
  virtual bool Run(Handler handler) = 0;
  /// Safe from any thread.
  virtual void Stop() = 0;
};

}  // namespace lakeload
