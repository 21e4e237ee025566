#pragma once

#include <map>
#include <memory>
#include <string>

#include "catalog/redactor.h"
#include "sources/http/transport.h"

namespace lakeload {

inline constexpr ErrorClass kApiAccessDenied{"API_REQUEST_FAILED.ACCESS_DENIED", ErrorKind::kAccessDenied};

/// The options of a connection of TYPE http. The other types translate theirs into these.
struct HttpSettings {
  std::map<std::string, std::string> options;

  /// Empty if it is absent.
  [[nodiscard]] const std::string& operator[](const std::string& key) const;
  [[nodiscard]] bool Has(const std::string& key) const { return !(*this)[key].empty(); }
  /// From host, port and base_path.
  [[nodiscard]] Result<Url> BaseUrl() const;
  /// That they name a host and one whole way to sign in, or none. No message quotes an option.
  [[nodiscard]] Status Check() const;
};

/// Gives requests a connection's credentials. Tokens are shared by all of the process's readers with equal settings.
class SignIn {
 public:
  /// The settings have been checked. The transport must outlive it.
  SignIn(HttpSettings settings, Transport& transport);

  Status AddTo(HttpRequest& request);
  /// After the server has refused the last request. False if there is no other token to try.
  bool ForgetToken();
  /// For a text from the server, which may repeat what it was sent.
  [[nodiscard]] std::string Redacted(std::string text) const { return secrets_.Redacted(std::move(text)); }

 private:
  struct Token;

  Result<std::string> CurrentToken();
  Result<HttpRequest> TokenRequest(const std::string& refresh_token);
  Status Renew(Token& token);
  std::string BasicLogin(const std::string& user, const std::string& password);
  void Hide(const std::string& secret);

  HttpSettings settings_;
  Transport& transport_;
  Redactor secrets_;
  // Null where the credentials never change.
  std::shared_ptr<Token> token_;
  std::string last_sent_;
  std::string refused_;
};

}  // namespace lakeload
