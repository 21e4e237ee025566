#pragma once

#include <unistd.h>

#include "cloud/access.h"

namespace lakeload {

/// The file with the machine's trusted certificates. Each client is told it, as curl knows only one fixed path.
inline std::string TrustStore() {
  if (std::string chosen = EnvironmentVariable("SSL_CERT_FILE"); !chosen.empty()) return chosen;
  for (const char* path : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
                           "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem"}) {
    if (access(path, R_OK) == 0) return path;
  }
  return "/etc/ssl/cert.pem";
}

}  // namespace lakeload
