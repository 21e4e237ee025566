#include "sql/secret_text.h"

#include <algorithm>
#include <array>
#include <span>

#include "base/text.h"
#include "sql/lexer.h"

namespace lakeload {
namespace {

constexpr size_t kNone = std::string_view::npos;

bool Mentions(std::string_view word, std::span<const std::string_view> marks) {
  const std::string lower = ToLower(word);
  return std::ranges::any_of(marks, [&](std::string_view mark) { return lower.contains(mark); });
}

// Whether `://` is followed by `user:password@`.
bool StartsWithLogin(std::string_view rest) {
  const size_t end = rest.find_first_of(":@ \n'\"`");
  if (end == kNone || rest[end] != ':') return false;
  const std::string_view password = rest.substr(end + 1);
  const size_t at = password.find_first_of(":@ \n'\"`");
  return at != kNone && (password[at] == '@' || password[at] == ':');
}

// Whether a word is followed by a value of its own, as in `password 'x'` and `'password' 'x'`.
bool StartsWithString(std::string_view rest) {
  if (rest.substr(0, 1).find_first_of("'\"`") == 0) rest.remove_prefix(1);
  const size_t next = rest.find_first_not_of(" \t\r\n");
  return next != kNone && next > 0 && (rest[next] == '\'' || rest[next] == '"');
}

bool IsKeyCharacter(char c) { return IsAsciiWordCharacter(c) || c == '.' || c == '-'; }

// The key, such as fs.s3a.secret.key, that the text starts with.
std::string_view KeyAt(std::string_view text) { return {text.begin(), std::ranges::find_if_not(text, IsKeyCharacter)}; }

// However its words are joined: fs.s3a.secret.key, awsSecretKey, CLIENT_SECRET.
bool NamesSecret(std::string_view key) {
  static constexpr auto kEndings = std::to_array<std::string_view>(
      {"secret",        "password",    "passwd",           "pwd",        "passphrase",
       "token",         "credential",  "credentials",      "secretkey",  "accesskey",
       "accesskeyid",   "accountkey",  "apikey",           "privatekey", "masterkey",
       "encryptionkey", "keystorekey", "connectionstring", "jaasconfig", "sharedaccesssignature"});
  // Hadoop's keys for Azure end in the account's name.
  static constexpr auto kParts =
      std::to_array<std::string_view>({"azure.account.key", "azure.sas.", "client.secret", "refresh.token"});
  std::string letters = ToLower(key);
  std::erase_if(letters, [](char c) { return !IsAsciiLetter(c); });
  return letters == "sig" || Mentions(key, kParts) ||
         std::ranges::any_of(kEndings, [&](std::string_view ending) { return letters.ends_with(ending); });
}

// Whether what follows a statement's SET is one of Spark's own settings. Any other key may be that of a credential.
bool StartsWithPlainSetting(std::string_view rest) {
  const size_t start = rest.find_first_not_of(" \t\r\n'\"`");
  if (start == kNone || rest[start] == ';') return true;
  const std::string key = ToLower(KeyAt(rest.substr(start)));
  return key == "var" || key == "variable" || key == "time" || key == "timezone" ||
         key.starts_with("spark.databricks.delta.") ||
         (key.starts_with("spark.sql.") && !key.starts_with("spark.sql.catalog."));
}

// The end of the first SET of any other key.
size_t FindUnknownSetting(std::string_view text) {
  Lexer lexer(text);
  bool starts_statement = true;
  for (Token token = lexer.Next(); token.kind != TokenKind::kEnd; token = lexer.Next()) {
    const std::string_view word = text.substr(token.span.begin, token.span.end - token.span.begin);
    if (starts_statement && EqualsIgnoreCase(word, "set") && !StartsWithPlainSetting(text.substr(token.span.end)))
      return token.span.end;
    starts_statement = word == ";";
  }
  return kNone;
}

// `a.account_key = b.account_key` compares columns, so that spelling counts only for a key of three parts or more.
bool HasValue(std::string_view key, std::string_view rest) {
  if (rest.starts_with('=') || StartsWithString(rest)) return true;
  const size_t sign = rest.find_first_not_of(" \t\r\n'\"`");
  if (sign == kNone || rest[sign] != '=') return false;
  const size_t value = rest.find_first_not_of(" \t\r\n>", sign + 1);
  return std::ranges::count(key, '.') > 1 || (value != kNone && (rest[value] == '\'' || rest[value] == '"'));
}

// The end of the first key that names a credential and has a value, as in `'db.pwd' = 'x'` or `;AccountKey=x`.
size_t FindSecretKey(std::string_view text) {
  for (size_t at = 0; at < text.size(); ++at) {
    const std::string_view key = KeyAt(text.substr(at));
    at += key.size();
    if (!key.empty() && HasValue(key, text.substr(at)) && NamesSecret(key)) return at;
  }
  return kNone;
}

size_t FindLabel(std::string_view text) {
  static constexpr auto kKeyNames = std::to_array<std::string_view>(
      {"aws_access", "aws_secret", "aws_session", "sas_token", "master_key", "awsaccesskey", "awssecretkey",
       "roleexternalid", "connectionstring", "clientsecret", "privatekey", "private_key", "gcp_service", "aes_encrypt",
       "aes_decrypt"});
  static constexpr auto kPhrases = std::to_array<std::string_view>(
      {"keystore.key", "-----BEGIN PRIVATE", "-----BEGIN ENCRYPTED", "-----BEGIN RSA", "-----BEGIN EC"});
  static constexpr auto kLabels = std::to_array<std::string_view>(
      {"credential", "encryption", "secret", "password", "token", "signature", "apikey", "api_key", "accesskey"});
  bool is_about_connection = false;
  for (size_t at = 0; at < text.size();) {
    if (text.substr(at).starts_with("://") && StartsWithLogin(text.substr(at + 3))) return at + 3;
    for (const std::string_view phrase : kPhrases) {
      if ((text[at] | 0x20) == (phrase[0] | 0x20) && EqualsIgnoreCase(text.substr(at, phrase.size()), phrase))
        return at + phrase.size();
    }
    const size_t start = at;
    while (at < text.size() && IsAsciiWordCharacter(text[at])) ++at;
    if (at == start) {
      ++at;
      continue;
    }
    const std::string_view word = text.substr(start, at - start);
    const size_t next = text.find_first_not_of(" \t\r\n'\"`", at);
    const bool is_label =
        (next != kNone && (text[next] == '=' || text[next] == '(')) || StartsWithString(text.substr(at));
    // Each driver has its own names for secrets.
    is_about_connection |= EqualsIgnoreCase(word, "connection");
    if (is_about_connection && EqualsIgnoreCase(word, "options")) return at;
    if (Mentions(word, kKeyNames) || (is_label && (word == "sig" || Mentions(word, kLabels)))) return at;
  }
  return kNone;
}

}  // namespace

size_t FindSecret(std::string_view text) {
  return std::min({FindLabel(text), FindSecretKey(text), FindUnknownSetting(text)});
}

bool IsSecretProperty(std::string_view key, std::string_view value) {
  // Those of Delta and of Lakeload hold SQL, in which a column may be called `token`.
  if (key.starts_with("delta.") || key.starts_with("lakeload.")) return false;
  if (value.empty() || EqualsIgnoreCase(value, "true") || EqualsIgnoreCase(value, "false")) return false;
  const size_t scheme_end = value.find("://");
  return NamesSecret(key) || FindSecretKey(value) != kNone || value.contains("PRIVATE KEY-----") ||
         (scheme_end != kNone && StartsWithLogin(value.substr(scheme_end + 3)));
}

}  // namespace lakeload
