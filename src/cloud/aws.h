#pragma once

#include <aws/core/auth/AWSCredentialsProvider.h>
#include <aws/core/client/AWSError.h>
#include <aws/core/client/ClientConfiguration.h>

#include <memory>
#include <string>

#include "cloud/object_store.h"

// What the clients of all AWS services share.

namespace lakeload {

/// Starts the SDK. `endpoint_variable`, such as AWS_ENDPOINT_URL_S3, comes before AWS_ENDPOINT_URL. The SDK does not
/// retry.
Aws::Client::ClientConfiguration AwsConfiguration(const char* endpoint_variable);

/// Who signs the requests. Thread-safe.
class AwsIdentity : public Aws::Auth::AWSCredentialsProvider {
 public:
  /// To be called before each request, which the SDK would send unsigned if there were no keys.
  virtual Status Renew() = 0;
};

/// Only `arn` must be set.
struct AwsRole {
  std::string arn;
  std::string external_id;
  std::string session_name;
  std::string region;
  std::string sts_endpoint;
};

/// After AwsConfiguration.
std::shared_ptr<AwsIdentity> FindAwsIdentity(const CloudAccess& access);
std::shared_ptr<AwsIdentity> InAwsRole(std::shared_ptr<AwsIdentity> source, AwsRole role, Clock& clock);

template <typename Code>
Failure AwsFailure(const Aws::Client::AWSError<Code>& error) {
  return ServiceFailure(static_cast<int>(error.GetResponseCode()), error.GetExceptionName(), error.GetMessage());
}

}  // namespace lakeload
