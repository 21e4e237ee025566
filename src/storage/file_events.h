#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/error.h"

namespace lakeload {

struct Arrivals {
  /// Of files and folders, which may be gone again. One may be named more than once.
  std::vector<std::string> paths;
  /// Some events were lost, so only a listing tells what is there.
  bool is_incomplete = false;
};

/// Tells of new files without a listing. Not thread-safe.
class FileEvents {
 public:
  virtual ~FileEvents() = default;

  /// To be called for each folder before it is listed.
  virtual Status Watch(const std::string& folder) = 0;
  /// What has arrived since the last call.
  virtual Result<Arrivals> Take() = 0;
  /// Returns when there is something to take, and at the latest after this time or, for a queue, a second.
  virtual Status Wait(int64_t micros) = 0;
  /// Of the events that were taken, those without a path that `is_owed` are never told again.
  virtual Status Acknowledge(const std::function<bool(const std::string&)>& /*is_owed*/) { return {}; }
};

/// A queue that gets a bucket's events. The fields are Auto Loader's options or a location's keys, or empty.
struct QueueSettings {
  /// At most one of these three is set.
  std::string queue_url;
  std::string queue_name;
  std::string subscription;
  /// From `bucket/folder` or `container@account/folder` to a canonical folder.
  std::map<std::string, std::string> path_rewrites;

  std::string region;
  std::string aws_access_key;
  std::string aws_secret_key;
  std::string aws_session_token;
  std::string role_arn;
  std::string role_external_id;
  std::string role_session_name;
  std::string sts_endpoint;

  std::string connection_string;
  std::string azure_sas_token;
  std::string tenant_id;
  std::string client_id;
  std::string client_secret;

  std::string project_id;
  /// The JSON of a service account.
  std::string gcp_key;
  std::string client_email;
  std::string private_key;
  std::string private_key_id;

  [[nodiscard]] int CountNames() const {
    return (queue_url.empty() ? 0 : 1) + (queue_name.empty() ? 0 : 1) + (subscription.empty() ? 0 : 1);
  }
};

/// By inotify.
Result<std::unique_ptr<FileEvents>> LocalFileEvents();

}  // namespace lakeload
