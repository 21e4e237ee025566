#include "sources/kafka/key_store.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/pkcs12.h>

#include <algorithm>
#include <optional>

#include "base/text.h"
#include "sources/kafka/owned.h"

namespace lakeload {
namespace {

constexpr std::string_view kDashes = "-----";

// Java takes PEM with spaces in place of its line breaks, and OpenSSL does not.
std::string WithLineBreaks(std::string_view pem) {
  std::string lines;
  for (bool in_label = false; !pem.empty(); in_label = !in_label) {
    std::string piece(pem.substr(0, pem.find(kDashes)));
    pem.remove_prefix(std::min(pem.size(), piece.size() + kDashes.size()));
    if (in_label) {
      lines += Format("{0}{1}{0}\n", kDashes, piece);
    } else if (piece = Trim(piece); !piece.empty()) {
      if (!piece.contains('\n')) std::ranges::replace(piece, ' ', '\n');
      lines += piece + '\n';
    }
  }
  return lines;
}

std::optional<std::string> Pkcs12AsPem(std::string_view store, const std::string& password) {
  const Owned<BIO, BIO_free> in(BIO_new_mem_buf(store.data(), static_cast<int>(store.size())));
  const Owned<PKCS12, PKCS12_free> parsed(d2i_PKCS12_bio(in.get(), nullptr));
  Owned<EVP_PKEY, EVP_PKEY_free> key;
  Owned<X509, X509_free> own;
  Owned<STACK_OF(X509), OSSL_STACK_OF_X509_free> others;
  if (!parsed ||
      PKCS12_parse(parsed.get(), password.c_str(), std::out_ptr(key), std::out_ptr(own), std::out_ptr(others)) != 1)
    return std::nullopt;
  const Owned<BIO, BIO_free> out(BIO_new(BIO_s_mem()));
  if (key) PEM_write_bio_PrivateKey(out.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  if (own) PEM_write_bio_X509(out.get(), own.get());
  for (int i = 0; i < sk_X509_num(others.get()); ++i) PEM_write_bio_X509(out.get(), sk_X509_value(others.get(), i));
  std::string pem(BIO_ctrl_pending(out.get()), '\0');
  BIO_read(out.get(), pem.data(), static_cast<int>(pem.size()));
  return pem.empty() ? std::nullopt : std::optional(pem);
}

}  // namespace

Result<std::string> KeyStoreAsPem(std::string_view option, std::string_view store, const std::string& password) {
  if (store.contains("-----BEGIN ")) return WithLineBreaks(store);
  if (store.starts_with("\xFE\xED\xFE\xED")) {
    return Fail("INVALID_OPTIONS",
                "{} is a JKS file, which only Java reads. Convert it: keytool -importkeystore -srckeystore FILE "
                "-destkeystore FILE.p12 -deststoretype PKCS12",
                option);
  }
  if (std::optional<std::string> pem = Pkcs12AsPem(store, password)) return *std::move(pem);
  ERR_clear_error();
  return Fail("INVALID_OPTIONS", "{} is neither PEM, nor PKCS12 that the store's password opens.", option);
}

}  // namespace lakeload
