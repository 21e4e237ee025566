#pragma once

#include <aws/core/auth/AWSCredentialsProvider.h>
#include <aws/core/client/AWSError.h>
#include <aws/core/client/ClientConfiguration.h>

#include <memory>

#include "cloud/object_store.h"

// What the clients of all AWS services share.

namespace lakeload {

/// Starts the SDK. `endpoint_variable`, such as AWS_ENDPOINT_URL_S3, comes before AWS_ENDPOINT_URL. The SDK does not
/// retry.
Aws::Client::ClientConfiguration AwsConfiguration(const char* endpoint_variable);
/// After AwsConfiguration.
std::shared_ptr<Aws::Auth::AWSCredentialsProvider> AwsCredentials(const CloudAccess& access);

template <typename Code>
Failure AwsFailure(const Aws::Client::AWSError<Code>& error) {
  return ServiceFailure(static_cast<int>(error.GetResponseCode()), error.GetExceptionName(), error.GetMessage());
}

}  // namespace lakeload
