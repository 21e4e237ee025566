#include "cloud/access.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <utility>

#include "base/text.h"
#include "cloud/sftp_settings.h"

namespace lakeload {
namespace {

constexpr std::string_view kInvalidPath = "INVALID_PATH";

bool IsPlainName(std::string_view name) {
  const auto is_plain = [](char c) { return IsAsciiLetter(c) || IsDigit(c) || std::string_view("-._$").contains(c); };
  return !name.empty() && std::ranges::all_of(name, is_plain);
}

// The user's Azure token goes to this host, so it has to be Azure's.
Result<std::string> AzureAuthority(std::string_view authority) {
  static constexpr std::array<std::string_view, 4> kDomains = {"core.windows.net", "core.chinacloudapi.cn",
                                                               "core.usgovcloudapi.net", "fabric.microsoft.com"};
  std::string text = ReplaceAll(ToLower(authority), ".blob.", ".dfs.");
  const size_t at = text.find('@');
  const size_t dot = text.find('.', at);
  if (dot != std::string::npos && IsPlainName(text.substr(0, at)) && IsPlainName(text.substr(at + 1)) &&
      std::ranges::any_of(kDomains,
                          [&](std::string_view domain) { return text.substr(dot) == Format(".dfs.{}", domain); }))
    return text;
  return Fail(kInvalidPath, "Write an Azure location as abfss://container@account.dfs.core.windows.net/path.");
}

// `root` takes the place of the first part.
Result<std::string> WithPath(std::string root, std::span<const std::string_view> parts) {
  std::vector<std::string> names = {std::move(root)};
  for (const std::string_view name : parts.subspan(1)) {
    if (name == ".." && names.size() == 1) return Fail(kInvalidPath, "The `..` leaves {}.", names[0]);
    if (name == "..") {
      names.pop_back();
    } else if (!name.empty() && name != ".") {
      names.emplace_back(name);
    }
  }
  return Join(names, "/");
}

}  // namespace

Status CloudAccess::CheckFits(Cloud cloud) const {
  static constexpr std::array kWanted = {"AWS_ACCESS_KEY, AWS_SECRET_KEY and perhaps AWS_SESSION_TOKEN",
                                         "AZURE_SAS_TOKEN", "GCP_SERVICE_ACCOUNT_KEY"};
  if (cloud == Cloud::kSftp)
    return Fail("COPY_INTO_CREDENTIALS_NOT_ALLOWED_ON", "An SFTP server's login is that of its connection.");
  const bool is_aws = cloud == Cloud::kAws;
  const bool has_sas = azure_sas_token.find_first_not_of('?') != std::string::npos;
  if (aws_access_key.empty() != is_aws && aws_secret_key.empty() != is_aws && (is_aws || aws_session_token.empty()) &&
      has_sas == (cloud == Cloud::kAzure) && gcp_key.empty() != (cloud == Cloud::kGoogle))
    return {};
  return Fail("COPY_INTO_SYNTAX_ERROR.CREDENTIAL_SYNTAX", "A credential for this location has {}.",
              kWanted.at(std::to_underlying(cloud)));
}

std::string CloudAccess::Scrubbed(std::string text) const {
  for (const std::string* secret :
       {&aws_access_key, &aws_secret_key, &aws_session_token, &azure_sas_token, &gcp_key, &customer_key}) {
    if (!secret->empty()) text = ReplaceAll(text, *secret, "***");
  }
  for (size_t url = text.find("://"); url != std::string::npos; url = text.find("://", url + 1)) {
    const size_t end = std::min(text.find_first_of(" \n\"'", url), text.size());
    if (const size_t query = text.find('?', url); query < end) text.erase(query, end - query);
  }
  return text;
}

CloudUrl CloudUrl::Of(std::string_view canonical) {
  const size_t start = canonical.find("://") + 3;
  const size_t end = std::min(canonical.find('/', start), canonical.size());
  CloudUrl url{.bucket_url = canonical.substr(0, end),
               .bucket = canonical.substr(start, end - start),
               .key = canonical.substr(std::min(end + 1, canonical.size()))};
  if (canonical.starts_with("gs:")) url.cloud = Cloud::kGoogle;
  if (canonical.starts_with(kSftpScheme)) {
    url.cloud = Cloud::kSftp;
  } else if (const size_t at = url.bucket.find('@'); at != std::string_view::npos) {
    url.cloud = Cloud::kAzure;
    url.host = url.bucket.substr(at + 1);
    url.bucket = url.bucket.substr(0, at);
  }
  return url;
}

// No message shows more than the scheme, as the rest can hold a secret.
Result<std::string> CanonicalUrl(std::string_view url) {
  const size_t colon = url.find("://");
  const std::string scheme = ToLower(url.substr(0, colon));
  const std::vector<std::string_view> parts = Split(url.substr(colon + 3), '/');
  if (scheme == "sftp" && !url.contains('\0')) return WithPath(TRY(CanonicalSftpServer(parts[0])), parts);
  const bool is_azure = std::ranges::contains(Split("abfss abfs wasbs wasb", ' '), scheme);
  const bool is_s3 = std::ranges::contains(Split("s3 s3a s3n", ' '), scheme);
  if (!is_azure && !is_s3 && scheme != "gs" && scheme != "sftp") {
    return Fail("UNSUPPORTED_STORAGE",
                "Lakeload cannot reach {}: locations. It has s3:, abfss:, gs:, sftp:, local paths and volumes.",
                scheme);
  }
  const std::string query = ToLower(url.substr(std::min(url.find('?'), url.size())));
  const bool is_signed = query.contains("sig=") || query.contains("signature=");
  if (is_signed ||
      (!is_azure && url.substr(0, url.find('@')).rfind(':') > colon && url.contains('@') && !IsPlainName(parts[0])))
    return Fail(kInvalidPath, "A URL must not hold a credential. Give that in WITH (CREDENTIAL (...)).");
  if (url.contains('\0') || (!is_azure && !IsPlainName(parts[0])))
    return Fail(kInvalidPath, "Write the location as {}://bucket/path.", scheme);
  return WithPath(
      is_azure ? "abfss://" + TRY(AzureAuthority(parts[0])) : Format("{}://{}", is_s3 ? "s3" : "gs", parts[0]), parts);
}

std::string EnvironmentVariable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string FormDecode(std::string_view key) { return PercentDecode(ReplaceAll(key, "+", " ")); }

}  // namespace lakeload
