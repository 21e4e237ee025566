#include "cloud/sftp_session.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/evp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <mutex>
#include <system_error>

#include "cloud/object_store.h"

namespace lakeload {
namespace {

constexpr int kConnectSeconds = 5;
constexpr int kGreetingMillis = 8000;
// The longest silence after that.
constexpr int kSilenceMillis = 30'000;

// A server has a key of each type, and the user may know any one of them.
constexpr std::array kKeyTypes = {"ssh-ed25519", "ecdsa-sha2-nistp256,ecdsa-sha2-nistp384,ecdsa-sha2-nistp521",
                                  "rsa-sha2-512,rsa-sha2-256,ssh-rsa"};

// Some servers take a password only as the answer to a prompt.
void AnswerPrompt(const char* /*name*/, int /*name_size*/, const char* /*instruction*/, int /*instruction_size*/,
                  int count, const LIBSSH2_USERAUTH_KBDINT_PROMPT* /*prompts*/,
                  LIBSSH2_USERAUTH_KBDINT_RESPONSE* responses, void** password) {
  if (count != 1) return;
  responses->text = strdup(static_cast<const std::string*>(*password)->c_str());
  responses->length = responses->text != nullptr ? std::strlen(responses->text) : 0;
}

Failure UnknownHostKey(const SftpSettings& settings, const std::string& shown) {
  if (settings.fingerprints.empty()) {
    return Fail("SFTP_HOST_KEY_UNKNOWN",
                "the server's host key has the fingerprint {0}. Confirm that with its operator, and give the "
                "connection the option key_fingerprint '{0}'",
                shown);
  }
  return Fail("SFTP_HOST_KEY_MISMATCH",
              "the server's host key has the fingerprint {}, which is not the connection's key_fingerprint. Another "
              "machine may be posing as the server. Change the option only if its operator confirms the new key",
              shown);
}

}  // namespace

Result<std::unique_ptr<SftpSession>> SftpSession::Open(const SftpSettings& settings) {
  static std::once_flag started;
  std::call_once(started, [] { libssh2_init(0); });
  auto session = std::make_unique<SftpSession>();
  const std::string shown = TRY(session->Greet(settings, nullptr));
  bool is_trusted = !settings.checks_host_key || std::ranges::contains(settings.fingerprints, shown);
  for (const char* types : kKeyTypes) {
    if (is_trusted || settings.fingerprints.empty()) break;
    session = std::make_unique<SftpSession>();
    is_trusted = std::ranges::contains(settings.fingerprints, session->Greet(settings, types).value_or(""));
  }
  if (!is_trusted) return UnknownHostKey(settings, shown);
  libssh2_session_set_timeout(session->session_, kSilenceMillis);
  TRY(session->LogIn(settings));
  session->sftp_ = libssh2_sftp_init(session->session_);
  if (session->sftp_ == nullptr) return Fail(kUnavailable, "the server offers no SFTP ({})", session->LastMessage());
  return session;
}

SftpSession::~SftpSession() {
  if (session_ != nullptr) {
    libssh2_session_set_timeout(session_, 1000);
    if (sftp_ != nullptr) libssh2_sftp_shutdown(sftp_);
    libssh2_session_disconnect(session_, "");
    // With the socket shut, freeing waits for nothing.
    shutdown(socket_, SHUT_RDWR);
    libssh2_session_free(session_);
  }
  if (socket_ >= 0) close(socket_);
}

Status SftpSession::Dial(const SftpSettings& settings) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int code = getaddrinfo(settings.host.c_str(), std::to_string(settings.port).c_str(), &hints, &found))
    return Fail(kUnavailable, "the host is not found ({})", gai_strerror(code));
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> addresses(found, freeaddrinfo);
  int problem = 0;
  for (const addrinfo* address = found; address != nullptr; address = address->ai_next) {
    socket_ = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const timeval limit{.tv_sec = kConnectSeconds};
    const int on = 1;
    setsockopt(socket_, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
    setsockopt(socket_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    if (connect(socket_, address->ai_addr, address->ai_addrlen) == 0) return {};
    problem = errno == EINPROGRESS ? ETIMEDOUT : errno;
    close(std::exchange(socket_, -1));
  }
  return Fail(kUnavailable, "no reply ({})", std::generic_category().message(problem));
}

Result<std::string> SftpSession::Greet(const SftpSettings& settings, const char* key_types) {
  constexpr int kHashBytes = 32;
  TRY(Dial(settings));
  session_ = libssh2_session_init();
  if (session_ == nullptr) return Fail(kOutOfMemory, "no memory for a session");
  libssh2_session_set_timeout(session_, kGreetingMillis);
  if (key_types != nullptr) libssh2_session_method_pref(session_, LIBSSH2_METHOD_HOSTKEY, key_types);
  const char* hash = libssh2_session_handshake(session_, socket_) == 0
                         ? libssh2_hostkey_hash(session_, LIBSSH2_HOSTKEY_HASH_SHA256)
                         : nullptr;
  if (hash == nullptr) return Fail(kUnavailable, "no SSH session came about ({})", LastMessage());
  std::array<unsigned char, 2UL * kHashBytes> digits{};
  const int size = EVP_EncodeBlock(digits.data(), reinterpret_cast<const unsigned char*>(hash), kHashBytes);
  // Without the padding.
  return "SHA256:" + std::string(digits.begin(), digits.begin() + size - 1);
}

Status SftpSession::LogIn(const SftpSettings& settings) {
  const std::string& user = settings.user;
  const char* listed = libssh2_userauth_list(session_, user.c_str(), user.size());
  const std::string methods = listed != nullptr ? listed : "";
  const auto is_in = [&] { return libssh2_userauth_authenticated(session_) != 0; };
  if (!is_in() && !settings.private_key.empty() &&
      libssh2_userauth_publickey_frommemory(session_, user.data(), user.size(), nullptr, 0, settings.private_key.data(),
                                            settings.private_key.size(),
                                            settings.passphrase.c_str()) == LIBSSH2_ERROR_FILE)
    return Fail("SFTP_LOGIN_FAILED", "private_key cannot be read. Check it and private_key_passphrase");
  // A server may want both.
  if (!is_in() && !settings.password.empty()) {
    if (methods.contains("keyboard-interactive") && !methods.contains("password")) {
      std::string password = settings.password;
      *libssh2_session_abstract(session_) = &password;
      libssh2_userauth_keyboard_interactive_ex(session_, user.c_str(), user.size(), AnswerPrompt);
      *libssh2_session_abstract(session_) = nullptr;
    } else {
      libssh2_userauth_password_ex(session_, user.c_str(), user.size(), settings.password.c_str(),
                                   settings.password.size(), nullptr);
    }
  }
  if (is_in()) return {};
  if (listed == nullptr) return Fail(kUnavailable, "the server ended the login ({})", LastMessage());
  return Fail("SFTP_LOGIN_FAILED",
              "the login was refused. Check the connection's user and its password or private_key. The server takes {}",
              methods);
}

std::string SftpSession::LastMessage() const {
  char* message = nullptr;
  libssh2_session_last_error(session_, &message, nullptr, 0);
  return message != nullptr ? message : "";
}

Failure SftpSession::LastFailure() {
  if (libssh2_session_last_errno(session_) != LIBSSH2_ERROR_SFTP_PROTOCOL) {
    const std::string message = LastMessage();
    // So that closing a file does not wait for the server again.
    shutdown(socket_, SHUT_RDWR);
    return Fail(kUnavailable, "the connection broke ({})", message);
  }
  switch (const auto code = libssh2_sftp_last_error(sftp_)) {
    case LIBSSH2_FX_NO_SUCH_FILE:
    case LIBSSH2_FX_NO_SUCH_PATH:
    case LIBSSH2_FX_NOT_A_DIRECTORY: return Fail(kPathNotFound, "it does not exist");
    case LIBSSH2_FX_PERMISSION_DENIED: return Fail(kAccessDenied, "the server denies it");
    default: return Fail("IO_ERROR", "the server answers with the SFTP status {}", code);
  }
}

}  // namespace lakeload
