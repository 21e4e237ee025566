#include "commands/catalog/storage_access.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "catalog/authority.h"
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

// No message quotes an option, as a secret may stand in the place of its name.
Result<CloudAccess> KeysOf(std::span<const SqlOption> options) {
  CloudAccess access;
  Cloud cloud = Cloud::kAws;
  for (const SqlOption& option : options) {
    const auto* key =
        std::ranges::find_if(kKeys, [&](const Key& known) { return EqualsIgnoreCase(known.name, option.key.text); });
    const std::string_view value = Trim(option.value.text);
    // The others go into HTTP headers.
    if (key == kKeys.end() || (key->cloud != Cloud::kGoogle && value.find_first_of("\r\n") != std::string::npos)) {
      return Fail("COPY_INTO_SYNTAX_ERROR.CREDENTIAL_SYNTAX",
                  "A credential has AWS_ACCESS_KEY, AWS_SECRET_KEY and perhaps AWS_SESSION_TOKEN, each on one line; or "
                  "AZURE_SAS_TOKEN; or GCP_SERVICE_ACCOUNT_KEY.");
    }
    access.*key->field = value;
    cloud = key->cloud;
  }
  TRY(access.CheckFits(cloud));
  return access;
}

Status UseStorageAccess(const CommandContext& context, const std::optional<StorageAccess>& access,
                        const std::string& location, Use use) {
  if (!access) return {};
  if (!IsUrl(location)) {
    return context.source.FailAt(
        access->span,
        access->encryption.empty() ? "COPY_INTO_CREDENTIALS_NOT_ALLOWED_ON" : "COPY_INTO_ENCRYPTION_NOT_ALLOWED_ON",
        "A local path takes no credential and no encryption key.");
  }
  const auto permit = [&]() -> Status {
    const Cloud cloud = CloudUrl::Of(location).cloud;
    CloudAccess keys = access->credential.empty() ? CloudAccess() : TRY(KeysOf(access->credential));
    if (keys.HasKeys()) TRY(keys.CheckFits(cloud));
    TRY(SetEncryption(access->encryption, cloud, keys));
    const Resolver& resolver = context.resolver;
    std::optional<FullName> credential;
    if (access->credential_name)
      credential = TRY(resolver.Get(ObjectKind::kCredential, {{access->credential_name->text}})).name;
    return resolver.authority().PermitKeys(resolver.principal(), location, use, std::move(keys), credential);
  };
  return context.source.At(access->span, permit());
}

}  // namespace lakeload
