#include "cloud/sftp_settings.h"

#include <algorithm>
#include <charconv>

#include "base/text.h"

namespace lakeload {
namespace {

constexpr std::string_view kInvalid = "INVALID_OPTIONS";
constexpr int64_t kMostPort = 65'535;

// An empty text leaves the number as it is.
bool ReadNumber(std::string_view text, int64_t least, int64_t most, int64_t& number) {
  if (text.empty()) return true;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() && number >= least && number <= most;
}

// In lower case, and an IPv6 address without its brackets.
bool ReadHost(std::string_view text, std::string& host) {
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  host = ToLower(text);
  const auto is_legal = [](char c) { return IsAsciiLetter(c) || IsDigit(c) || std::string_view("-._:").contains(c); };
  return !host.empty() && std::ranges::all_of(host, is_legal) && std::ranges::count(host, ':') != 1;
}

Result<std::vector<std::string>> ParseFingerprints(std::string_view list) {
  constexpr size_t kDigits = 43;
  constexpr std::string_view kPrefix = "SHA256:";
  std::vector<std::string> fingerprints;
  for (std::string_view text : Split(list, ',')) {
    text = Trim(text);
    if (text.empty()) continue;
    if (text.starts_with(kPrefix)) text.remove_prefix(kPrefix.size());
    if (text.ends_with('=')) text.remove_suffix(1);
    if (text.size() != kDigits)
      return Fail(kInvalid, "key_fingerprint is SHA256: and 43 characters, as ssh-keygen -l prints it.");
    fingerprints.push_back(Format("{}{}", kPrefix, text));
  }
  return fingerprints;
}

}  // namespace

Result<SftpSettings> SftpSettings::Of(const std::map<std::string, std::string>& options) {
  constexpr int64_t kMostSettleSeconds = 86'400;
  const auto get = [&](const char* key) { return options.contains(key) ? options.at(key) : ""; };
  SftpSettings settings{.user = get("user"),
                        .password = get("password"),
                        .private_key = get("private_key"),
                        .passphrase = get("private_key_passphrase")};
  if (!ReadHost(get("host"), settings.host))
    return Fail(kInvalid, "host is a name or an address, without a scheme, a user or a port.");
  if (!ReadNumber(get("port"), 1, kMostPort, settings.port)) return Fail(kInvalid, "port is a number up to 65535.");
  if (!ReadNumber(get("settle_seconds"), 0, kMostSettleSeconds, settings.settle_seconds))
    return Fail(kInvalid, "settle_seconds is a whole number from 0 to 86400.");
  if (settings.password.empty() && settings.private_key.empty())
    return Fail(kInvalid, "An sftp connection needs the option password or private_key.");
  if (!settings.private_key.empty() && !settings.private_key.contains("PRIVATE KEY-----"))
    return Fail(kInvalid, "private_key is the key's text, in OpenSSH's or PEM's format, and not the name of its file.");
  settings.fingerprints = TRY(ParseFingerprints(get("key_fingerprint")));
  const std::string enforces = ToLower(get("enforce_host_key_fingerprint"));
  if (!enforces.empty() && enforces != "true" && enforces != "false")
    return Fail(kInvalid, "enforce_host_key_fingerprint is true or false.");
  settings.checks_host_key = enforces != "false";
  return settings;
}

std::string SftpSettings::Url() const {
  return Format("{}{}@{}{}", kSftpScheme, PercentEncode(user, "-._@+"), host.contains(':') ? "[" + host + "]" : host,
                port == SftpSettings().port ? "" : Format(":{}", port));
}

Result<std::string> CanonicalSftpServer(std::string_view authority) {
  const size_t at = authority.rfind('@');
  if (at != std::string_view::npos && authority.substr(0, at).contains(':'))
    return Fail("INVALID_PATH", "A URL must not hold a credential. Give that in CREATE CONNECTION ... TYPE sftp.");
  const std::string_view address = authority.substr(at + 1);
  const size_t colon = address.ends_with(']') ? address.size() : std::min(address.rfind(':'), address.size());
  SftpSettings server{.user = PercentDecode(authority.substr(0, at))};
  if (at == std::string_view::npos || at == 0 || !ReadHost(address.substr(0, colon), server.host) ||
      !ReadNumber(address.substr(std::min(colon + 1, address.size())), 1, kMostPort, server.port))
    return Fail("INVALID_PATH", "Write the location as sftp://user@host/path or sftp://user@host:port/path.");
  return server.Url();
}

Failure SftpIsReadOnly() {
  return Fail("UNSUPPORTED_STORAGE", "An SFTP server can only be read. Nothing is written, moved or deleted there.");
}

}  // namespace lakeload
