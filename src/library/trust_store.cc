// The cloud SDKs and their credential providers each make curl handles of their own, and curl knows one fixed path for
// its certificates. These two functions stand before curl's, so that every handle starts with the machine's.

#include <curl/curl.h>
#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>
#include <initializer_list>

namespace {

const char* FindTrustStore() {
  if (const char* chosen = std::getenv("SSL_CERT_FILE"); chosen != nullptr && *chosen != '\0') return chosen;
  for (const char* path : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
                           "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (access(path, R_OK) == 0) return path;
  }
  return nullptr;
}

void UseTrustStore(CURL* handle) {
  if (const char* path = FindTrustStore(); path != nullptr && handle != nullptr)
    curl_easy_setopt(handle, CURLOPT_CAINFO, path);
}

}  // namespace

CURL* curl_easy_init() {
  static const auto kInit = reinterpret_cast<CURL* (*)()>(dlsym(RTLD_NEXT, "curl_easy_init"));
  CURL* handle = kInit();
  UseTrustStore(handle);
  return handle;
}

void curl_easy_reset(CURL* curl) {
  static const auto kReset = reinterpret_cast<void (*)(CURL*)>(dlsym(RTLD_NEXT, "curl_easy_reset"));
  kReset(curl);
  UseTrustStore(curl);
}
