#pragma once

#include <map>
#include <mutex>

#include "api.h"
#include "statements.h"

namespace lakeload {

inline constexpr std::string_view kStatementsPath = "/api/2.0/sql/statements";
inline constexpr std::string_view kLinksPath = "/links/";

/// Databricks' Statement Execution API. Thread-safe.
class StatementApi {
 public:
  StatementApi(Statements& statements, bool has_tls) : statements_(statements), has_tls_(has_tls) {}

  /// For a path that starts with kStatementsPath.
  Result<HttpReply> Answer(const HttpRequest& request, const std::string& principal);
  /// For a path that starts with kLinksPath. The link is its own credential, as Databricks' clients send no other.
  Result<HttpReply> FollowLink(const HttpRequest& request);

 private:
  struct Link {
    std::weak_ptr<const EncodedResult> result;
    size_t chunk = 0;
    ResultFormat format = ResultFormat::kJsonArray;
    WallClock::time_point expires;
  };

  Result<HttpReply> Execute(const HttpRequest& request, const std::string& principal);
  HttpReply StatusReply(const HttpRequest& request, const StatementStatus& status);
  std::string ChunkText(const HttpRequest& request, const StatementStatus& status, size_t index);

  Statements& statements_;
  bool has_tls_;
  std::mutex mutex_;
  std::map<std::string, Link> links_;
  // The keys of `links_`, the oldest first.
  std::deque<std::string> link_order_;
};

}  // namespace lakeload
