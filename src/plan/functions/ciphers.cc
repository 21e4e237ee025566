// AES, in Spark's layout: the initialization vector, the cipher text, and GCM's tag. No error shows a key or a value.

#include <openssl/evp.h>
#include <openssl/rand.h>
#include <array>
#include <memory>

#include "base/text.h"
#include "plan/functions/definition.h"

namespace lakeload {
namespace {

constexpr int kTagBytes = 16;
constexpr size_t kBlockBytes = 16;

struct Cipher {
  const EVP_CIPHER* kind = nullptr;
  size_t iv_bytes = 0;
  bool has_tag = false;
  std::string_view key;
  std::string_view associated_data;
};

const unsigned char* Bytes(std::string_view text) { return reinterpret_cast<const unsigned char*>(text.begin()); }
unsigned char* Room(std::string& text, size_t at = 0) { return reinterpret_cast<unsigned char*>(text.data() + at); }

Failure CryptoFailure() {
  return Fail("INVALID_PARAMETER_VALUE.AES_CRYPTO_ERROR",
              "The value is damaged, or was encrypted with another key or mode. Use try_aes_decrypt to get NULL.");
}

Result<Cipher> CipherOf(In row, size_t associated_data_index) {
  const std::string_view key = row.Text(1);
  if (key.size() != 16 && key.size() != 24 && key.size() != 32)
    return Fail("INVALID_PARAMETER_VALUE.AES_KEY_LENGTH", "A key has 16, 24 or 32 bytes, and this has {}.", key.size());
  const std::string mode = ToUpper(row.TextOr(2, "GCM"));
  const std::string padding = ToUpper(row.TextOr(3, "DEFAULT"));
  const bool is_gcm = mode == "GCM";
  if ((!is_gcm && mode != "CBC" && mode != "ECB") || (padding != "DEFAULT" && padding != (is_gcm ? "NONE" : "PKCS")))
    return Fail("UNSUPPORTED_FEATURE.AES_MODE", "The mode is GCM with the padding NONE, or CBC or ECB with PKCS.");
  const std::string_view associated_data = row.TextOr(associated_data_index, "");
  if (!is_gcm && !associated_data.empty())
    return Fail("UNSUPPORTED_FEATURE.AES_MODE_AAD", "Only GCM takes additional authenticated data.");
  const EVP_CIPHER* kind = EVP_get_cipherbyname(Format("aes-{}-{}", key.size() * 8, ToLower(mode)).c_str());
  if (kind == nullptr) return Fail("UNSUPPORTED_FEATURE.AES_MODE", "This system's OpenSSL lacks AES in that mode.");
  return Cipher{kind, static_cast<size_t>(EVP_CIPHER_get_iv_length(kind)), is_gcm, key, associated_data};
}

// `tag` is filled when encrypting, and checked when decrypting.
Result<std::string> Transform(const Cipher& cipher, bool encrypts, std::string_view iv, std::string_view input,
                              std::string& tag) {
  const std::unique_ptr<EVP_CIPHER_CTX, decltype(&EVP_CIPHER_CTX_free)> owner(EVP_CIPHER_CTX_new(),
                                                                              EVP_CIPHER_CTX_free);
  EVP_CIPHER_CTX* const state = owner.get();
  std::string output(input.size() + kBlockBytes, '\0');
  int size = 0;
  int last_size = 0;
  const auto feed = [&](unsigned char* into, std::string_view bytes) {
    size = 0;
    return bytes.empty() || EVP_CipherUpdate(state, into, &size, Bytes(bytes), static_cast<int>(bytes.size())) == 1;
  };
  const auto pass_tag = [&](bool is_time, int how) {
    return !cipher.has_tag || !is_time || EVP_CIPHER_CTX_ctrl(state, how, kTagBytes, tag.data()) == 1;
  };
  const bool is_done =
      state != nullptr &&
      EVP_CipherInit_ex(state, cipher.kind, nullptr, Bytes(cipher.key), Bytes(iv), int{encrypts}) == 1 &&
      feed(nullptr, cipher.associated_data) && feed(Room(output), input) &&
      pass_tag(!encrypts, EVP_CTRL_AEAD_SET_TAG) && EVP_CipherFinal_ex(state, Room(output, size), &last_size) == 1 &&
      pass_tag(encrypts, EVP_CTRL_AEAD_GET_TAG);
  if (!is_done) return CryptoFailure();
  output.resize(size + last_size);
  return output;
}

Result<std::string> Encrypt(In row) {
  const Cipher cipher = TRY(CipherOf(row, 5));
  std::string iv(row.TextOr(4, ""));
  if (!iv.empty() && cipher.iv_bytes == 0)
    return Fail("UNSUPPORTED_FEATURE.AES_MODE_IV", "ECB takes no initialization vector.");
  if (!iv.empty() && iv.size() != cipher.iv_bytes) {
    return Fail("INVALID_PARAMETER_VALUE.AES_IV_LENGTH", "The initialization vector needs {} bytes, and has {}.",
                cipher.iv_bytes, iv.size());
  }
  if (iv.size() < cipher.iv_bytes) {
    iv.resize(cipher.iv_bytes);
    if (RAND_bytes(Room(iv), static_cast<int>(iv.size())) != 1)
      return Fail("INVALID_PARAMETER_VALUE.AES_CRYPTO_ERROR", "The system gives no random bytes.");
  }
  std::string tag(cipher.has_tag ? kTagBytes : 0, '\0');
  const std::string body = TRY(Transform(cipher, /*encrypts=*/true, iv, row.Text(0), tag));
  return iv + body + tag;
}

Result<std::string> Decrypt(In row) {
  const Cipher cipher = TRY(CipherOf(row, 4));
  const std::string_view input = row.Text(0);
  const size_t tag_bytes = cipher.has_tag ? kTagBytes : 0;
  if (input.size() < cipher.iv_bytes + tag_bytes) return CryptoFailure();
  std::string tag(input.substr(input.size() - tag_bytes));
  return Transform(cipher, /*encrypts=*/false, input.substr(0, cipher.iv_bytes),
                   input.substr(cipher.iv_bytes, input.size() - cipher.iv_bytes - tag_bytes), tag);
}

constexpr auto kFunctions = std::to_array<Function>({
    // A vector that is used twice would give the key stream away, so even equal rows are encrypted anew.
    {"aes_encrypt", "binary binary string? string? binary? binary? -> binary", Each<Encrypt>(), {.is_volatile = true}},
    {"aes_decrypt try_aes_decrypt", "binary binary string? string? binary? -> binary", Each<Decrypt>()},
});

}  // namespace

Functions CipherFunctions() { return kFunctions; }

}  // namespace lakeload
