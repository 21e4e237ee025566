#pragma once

#include <functional>
#include <string>

#include "lakeload/result.h"

namespace lakeload {

struct ServerOptions {
  std::string host = "127.0.0.1";
  /// 0 for any that is free.
  int port = 8080;
  /// PEM files. Both or neither are given.
  std::string tls_certificate;
  std::string tls_key;
};

/// Both may be called from any thread.
struct ServerListener {
  std::function<void(const std::string& url)> on_ready;
  /// Receives what an operator should know.
  std::function<void(const std::string&)> on_message;
};

/// Serves a warehouse until SIGTERM or SIGINT. Call it before the process starts any thread.
Status Serve(const std::string& warehouse, const ServerOptions& options, const ServerListener& listener);

}  // namespace lakeload
