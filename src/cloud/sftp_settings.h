#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace lakeload {

inline constexpr std::string_view kSftpScheme = "sftp://";
/// Besides `host` and `user`, with spaces between them.
inline constexpr std::string_view kOptionalSftpOptions =
    "port password private_key private_key_passphrase key_fingerprint enforce_host_key_fingerprint settle_seconds";

/// What a connection of the type sftp says.
struct SftpSettings {
  std::string host;
  int64_t port = 22;
  std::string user;
  std::string password;
  std::string private_key;
  std::string passphrase;
  /// As `ssh-keygen -l` prints them.
  std::vector<std::string> fingerprints;
  bool checks_host_key = true;
  /// For how long a file must not have changed to count as finished.
  int64_t settle_seconds = 30;

  /// No error shows a value.
  static Result<SftpSettings> Of(const std::map<std::string, std::string>& options);
  /// How the canonical URLs of its files start.
  [[nodiscard]] std::string Url() const;
};

/// `sftp://user@host[:port]` from what follows the scheme, with the host in lower case and without the usual port.
Result<std::string> CanonicalSftpServer(std::string_view authority);

/// For any attempt to write there.
Failure SftpIsReadOnly();

}  // namespace lakeload
