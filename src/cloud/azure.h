#pragma once

#include <azure/core/credentials/credentials.hpp>
#include <azure/core/credentials/token_credential_options.hpp>
#include <azure/core/exception.hpp>
#include <azure/core/http/curl_transport.hpp>
#include <azure/storage/common/storage_credential.hpp>

#include <memory>
#include <string>

#include "cloud/object_store.h"
#include "cloud/trust_store.h"

// What the clients of Azure's storage services share.

namespace lakeload {

/// How to reach a storage account. At most one of the three credentials is set.
struct AzureAccount {
  std::string name;
  Azure::Core::Url blob_url;
  Azure::Core::Url queue_url;
  bool is_vendors = true;
  /// Without its `?`.
  std::string sas_token;
  std::shared_ptr<Azure::Storage::StorageSharedKeyCredential> key;
  std::shared_ptr<const Azure::Core::Credentials::TokenCredential> identity;
};

/// `host` is as in a canonical URL. Throws what the SDK throws.
AzureAccount FindAzureAccount(std::string_view host, const CloudAccess& access);

/// A signature stays in the URLs. Throws what the SDK throws, which may quote the text.
AzureAccount ParseAzureConnectionString(const std::string& text);

/// The options of a client or a credential, with the machine's trusted certificates.
template <typename Options = Azure::Core::Credentials::TokenCredentialOptions>
Options AzureOptions() {
  Options options;
  options.Transport.Transport = std::make_shared<Azure::Core::Http::CurlTransport>(
      Azure::Core::Http::CurlTransportOptions{.CAInfo = TrustStore()});
  return options;
}

/// Runs `body`, which returns a Result, and turns the SDK's exceptions into errors.
template <typename Body>
auto CallingAzure(Body&& body) -> decltype(body()) {
  try {
    return std::forward<Body>(body)();
  } catch (const Azure::Core::RequestFailedException& error) {
    const bool has_reply = error.StatusCode != Azure::Core::Http::HttpStatusCode::None;
    return ServiceFailure(static_cast<int>(error.StatusCode), error.ErrorCode,
                          has_reply ? error.Message : error.what());
  } catch (const Azure::Core::Credentials::AuthenticationException& error) {
    return Fail(kAccessDenied, "{}", error.what());
  } catch (const std::exception& error) {
    return Fail("IO_ERROR", "{}", error.what());
  }
}

}  // namespace lakeload
