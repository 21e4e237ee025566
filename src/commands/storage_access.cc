#include "commands/storage_access.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "storage/glob.h"
#include "storage/path.h"

namespace lakeload {
namespace {

struct Key {
  std::string_view name;
  Cloud cloud;
  std::string CloudAccess::* field;
};

constexpr auto kKeys = std::to_array<Key>({{"AWS_ACCESS_KEY", Cloud::kAws, &CloudAccess::aws_access_key},
                                           {"AWS_SECRET_KEY", Cloud::kAws, &CloudAccess::aws_secret_key},
                                           {"AWS_SESSION_TOKEN", Cloud::kAws, &CloudAccess::aws_session_token},
                                           {"AZURE_SAS_TOKEN", Cloud::kAzure, &CloudAccess::azure_sas_token},
                                           {"GCP_SERVICE_ACCOUNT_KEY", Cloud::kGoogle, &CloudAccess::gcp_key}});

// No message quotes an option, as a secret may stand in the place of its name.
Status SetCredential(std::span<const SqlOption> options, Cloud cloud, CloudAccess& access) {
  bool is_valid = true;
  for (const SqlOption& option : options) {
    const auto* key =
        std::ranges::find_if(kKeys, [&](const Key& known) { return EqualsIgnoreCase(known.name, option.key.text); });
    // These go into HTTP headers.
    const bool is_one_line =
        cloud == Cloud::kGoogle || Trim(option.value.text).find_first_of("\r\n") == std::string::npos;
    is_valid = is_valid && key != kKeys.end() && key->cloud == cloud && is_one_line;
    if (is_valid) access.*key->field = Trim(option.value.text);
  }
  if (options.empty() ||
      (is_valid && access.HasKeys() && access.aws_access_key.empty() == access.aws_secret_key.empty()))
    return {};
  static constexpr std::array kWanted = {"AWS_ACCESS_KEY, AWS_SECRET_KEY and perhaps AWS_SESSION_TOKEN",
                                         "AZURE_SAS_TOKEN", "GCP_SERVICE_ACCOUNT_KEY"};
  return Fail("COPY_INTO_SYNTAX_ERROR.CREDENTIAL_SYNTAX", "A credential for this location has {}.",
              kWanted.at(std::to_underlying(cloud)));
}

Status SetEncryption(std::span<const SqlOption> options, Cloud cloud, CloudAccess& access) {
  constexpr size_t kKeyCharacters = 44;
  if (options.empty()) return {};
  if (cloud != Cloud::kAws)
    return Fail("COPY_INTO_ENCRYPTION_NOT_ALLOWED_ON", "Only an S3 location takes an encryption key.");
  bool has_type = false;
  for (const SqlOption& option : options) {
    has_type |= EqualsIgnoreCase(option.key.text, "TYPE") && EqualsIgnoreCase(option.value.text, "AWS_SSE_C");
    if (EqualsIgnoreCase(option.key.text, "MASTER_KEY")) access.customer_key = Trim(option.value.text);
  }
  const auto is_base64 = [](char c) { return IsAsciiLetter(c) || IsDigit(c) || c == '+' || c == '/' || c == '='; };
  if (has_type && options.size() == 2 && access.customer_key.size() == kKeyCharacters &&
      std::ranges::all_of(access.customer_key, is_base64))
    return {};
  return Fail("COPY_INTO_SYNTAX_ERROR.ENCRYPTION_SYNTAX",
              "Write ENCRYPTION (TYPE = 'AWS_SSE_C', MASTER_KEY = '...'), with 32 bytes in base64.");
}

}  // namespace

Status UseStorageAccess(const CommandContext& context, const std::optional<StorageAccess>& access,
                        std::string location) {
  if (!access) return {};
  if (!IsUrl(location)) {
    return context.source.FailAt(
        access->span,
        access->encryption.empty() ? "COPY_INTO_CREDENTIALS_NOT_ALLOWED_ON" : "COPY_INTO_ENCRYPTION_NOT_ALLOWED_ON",
        "A local path takes no credential and no encryption key.");
  }
  if (access->credential_name) {
    return context.source.FailAt(access->span, "STORAGE_CREDENTIAL_DOES_NOT_EXIST",
                                 "There is no storage credential of that name. Give the keys.");
  }
  const Cloud cloud = CloudUrl::Of(location).cloud;
  CloudAccess keys;
  TRY(context.source.At(access->span, SetCredential(access->credential, cloud, keys)));
  TRY(context.source.At(access->span, SetEncryption(access->encryption, cloud, keys)));
  while (Glob::HasWildcards(location)) location = ParentPath(location);
  context.storage.UseAccess(location, std::move(keys));
  return {};
}

}  // namespace lakeload
