#pragma once

#include <libssh2.h>
#include <libssh2_sftp.h>

#include <memory>
#include <string>

#include "cloud/sftp_settings.h"

namespace lakeload {

/// A login on an SFTP server whose host key has been checked. Its calls block. Not thread-safe.
class SftpSession {
 public:
  static Result<std::unique_ptr<SftpSession>> Open(const SftpSettings& settings);
  SftpSession() = default;
  SftpSession(const SftpSession&) = delete;
  SftpSession& operator=(const SftpSession&) = delete;
  ~SftpSession();

  [[nodiscard]] LIBSSH2_SFTP* sftp() const { return sftp_; }
  /// Of the call that has just failed. If it is kUnavailable, the session is of no further use.
  Failure LastFailure();

 private:
  Status Dial(const SftpSettings& settings);
  /// `key_types` are the host keys to ask for, or null for any. Gives the fingerprint of the one that is shown.
  Result<std::string> Greet(const SftpSettings& settings, const char* key_types);
  Status LogIn(const SftpSettings& settings);
  [[nodiscard]] std::string LastMessage() const;

  int socket_ = -1;
  LIBSSH2_SESSION* session_ = nullptr;
  LIBSSH2_SFTP* sftp_ = nullptr;
};

}  // namespace lakeload
