#include "sources/http/jwt.h"

#include <arrow/util/base64.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/pem.h>

#include <algorithm>
#include <memory>

#include "base/text.h"

namespace lakeload {
namespace {

const unsigned char* BytesOf(std::string_view text) { return reinterpret_cast<const unsigned char*>(text.data()); }
unsigned char* RoomOf(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

std::string ToBase64Url(std::string_view bytes) {
  std::string code = arrow::util::base64_encode(bytes);
  std::ranges::replace(code, '+', '-');
  std::ranges::replace(code, '/', '_');
  std::erase(code, '=');
  return code;
}

// Otherwise OpenSSL would ask at the terminal.
int NoPassphrase(char* /*buffer*/, int /*size*/, int /*is_writing*/, void* /*state*/) { return -1; }

}  // namespace

Result<std::string> SignJwt(std::string_view claims, std::string_view private_key, std::string_view key_id) {
  const std::string header =
      Format(R"({{"alg":"RS256","typ":"JWT"{}}})", key_id.empty() ? "" : R"(,"kid":)" + JsonString(key_id));
  const std::string content = ToBase64Url(header) + "." + ToBase64Url(claims);
  const std::unique_ptr<BIO, int (*)(BIO*)> pem(
      BIO_new_mem_buf(private_key.data(), static_cast<int>(private_key.size())), BIO_free);
  const std::unique_ptr<EVP_PKEY, void (*)(EVP_PKEY*)> key(
      PEM_read_bio_PrivateKey(pem.get(), nullptr, NoPassphrase, nullptr), EVP_PKEY_free);
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> signer(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  size_t size = key ? EVP_PKEY_get_size(key.get()) : 0;
  std::string signature(size, '\0');
  if (!key || EVP_PKEY_is_a(key.get(), "RSA") != 1 ||
      EVP_DigestSignInit(signer.get(), nullptr, EVP_sha256(), nullptr, key.get()) != 1 ||
      EVP_DigestSign(signer.get(), RoomOf(signature), &size, BytesOf(content), content.size()) != 1) {
    ERR_clear_error();
    return Fail("INVALID_OPTIONS", "The private key must be the text of an RSA key in PEM, without a passphrase.");
  }
  return content + "." + ToBase64Url(signature.substr(0, size));
}

}  // namespace lakeload
