#pragma once

#include <map>
#include <string>
#include <string_view>

#include "base/error.h"

namespace lakeload {

enum class Cloud : uint8_t { kAws, kAzure, kGoogle, kSftp };

/// Keys for a location. All are secrets. Without any, the vendor's usual chain of credentials applies.
struct CloudAccess {
  std::string aws_access_key;
  std::string aws_secret_key;
  std::string aws_session_token;
  std::string azure_sas_token;
  /// The JSON of a service account.
  std::string gcp_key;
  /// For S3's SSE-C, in base64.
  std::string customer_key;
  /// The options of an SFTP connection, with their keys in lower case.
  std::map<std::string, std::string> sftp;

  auto operator<=>(const CloudAccess&) const = default;

  [[nodiscard]] bool HasKeys() const {
    return !aws_access_key.empty() || !azure_sas_token.empty() || !gcp_key.empty() || !sftp.empty();
  }
  /// Fails unless there are keys, and only for this cloud: without them, the process's own would apply.
  [[nodiscard]] Status CheckFits(Cloud cloud) const;
  /// Text from a vendor's library, without any of these secrets or a URL's query.
  [[nodiscard]] std::string Scrubbed(std::string text) const;
};

/// The parts of a canonical URL.
struct CloudUrl {
  Cloud cloud = Cloud::kAws;
  /// `s3://bucket`, `gs://bucket` or `abfss://container@account.dfs.core.windows.net`.
  std::string_view bucket_url;
  std::string_view bucket;
  /// On Azure.
  std::string_view host;
  std::string_view key;

  static CloudUrl Of(std::string_view canonical);
};

/// With one scheme for each cloud, and no `.`, `..` or empty name. Refuses a URL that holds a credential.
Result<std::string> CanonicalUrl(std::string_view url);

/// Empty if it is not set.
std::string EnvironmentVariable(const char* name);

/// A key as S3's listings and events spell it.
std::string FormDecode(std::string_view key);

}  // namespace lakeload
