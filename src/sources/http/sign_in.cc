#include "sources/http/sign_in.h"

#include <arrow/util/base64.h>

#include <algorithm>
#include <mutex>

#include "base/text.h"
#include "sources/http/jwt.h"
#include "sources/http/reply_json.h"
#include "types/calendar.h"
#include "types/text/quantity_text.h"

namespace lakeload {
namespace {

constexpr std::string_view kInvalid = "INVALID_OPTIONS";
// Salesforce takes no JWT that lasts longer.
constexpr int64_t kJwtSeconds = 180;

Result<std::string> NewJwt(const HttpSettings& settings, int64_t now_micros) {
  const int64_t now = now_micros / kMicrosPerSecond;
  std::string claims = Format(R"({{"iat":{},"exp":{})", now, now + kJwtSeconds);
  const NamedTexts texts = {{"iss", settings["jwt_issuer"]},
                            {"sub", settings["jwt_subject"]},
                            {"aud", settings[settings.Has("jwt_audience") ? "jwt_audience" : "token_endpoint"]},
                            {"scope", settings["oauth_scope"]}};
  for (const auto& [name, value] : texts) {
    if (!value.empty()) claims += Format(R"(,"{}":{})", name, JsonString(value));
  }
  return SignJwt(claims + "}", settings["private_key"], settings["private_key_id"]);
}

Status CheckOAuth(const HttpSettings& settings) {
  if (settings.Has("token_endpoint") && !Url::Parse(settings["token_endpoint"]))
    return Fail(kInvalid, "token_endpoint must be a whole URL, which starts with https://.");
  if (const std::string& method = settings["oauth_credential_exchange_method"];
      !method.empty() && !std::ranges::contains(Split("header_and_body header_only body_only", ' '), method))
    return Fail(kInvalid, "oauth_credential_exchange_method is header_and_body, header_only or body_only.");
  if (settings.Has("private_key")) TRY(NewJwt(settings, 0));
  if (settings.Has("client_id") && !settings.Has("client_secret") && !settings.Has("refresh_token") &&
      !settings.Has("private_key"))
    return Fail(kInvalid, "client_id needs client_secret, refresh_token or private_key.");
  return {};
}

}  // namespace

const std::string& HttpSettings::operator[](const std::string& key) const {
  static const std::string kNone;
  const auto found = options.find(key);
  return found == options.end() ? kNone : found->second;
}

Result<Url> HttpSettings::BaseUrl() const {
  const std::string& host = (*this)["host"];
  std::optional<Url> url = Url::Parse(host.contains("://") ? host : "https://" + host);
  if (!url || url->path != "/" || !url->query.empty())
    return Fail(kInvalid, "Write the host as 'https://api.example.com', without a login or a path.");
  if (const std::string port = ":" + (*this)["port"]; Has("port") && !url->origin.ends_with(port)) {
    url = ParseCount((*this)["port"]) ? Url::Parse(url->origin + port) : std::nullopt;
    if (!url) return Fail(kInvalid, "port must be a number up to 65535, and the host must name no other.");
  }
  Url base = TRY(url->Below((*this)["base_path"]));
  if (!base.query.empty()) return Fail(kInvalid, "base_path has no query. For a key, set api_key_parameter.");
  return base;
}

Status HttpSettings::Check() const {
  TRY(BaseUrl());
  const bool has_client = Has("client_secret") || Has("refresh_token");
  if (int{Has("bearer_token")} + int{Has("user")} + int{Has("private_key")} + int{has_client} > 1)
    return Fail(kInvalid, "Give one way to sign in: bearer_token, user, private_key, or an OAuth client's options.");
  static const NamedTexts kNeeds = {{"password", "user"},
                                    {"client_secret", "client_id"},
                                    {"client_secret", "token_endpoint"},
                                    {"refresh_token", "token_endpoint"},
                                    {"private_key", "jwt_issuer"},
                                    {"api_key_header", "api_key"},
                                    {"api_key_parameter", "api_key"}};
  for (const auto& [option, needed] : kNeeds) {
    if (Has(option) && !Has(needed)) return Fail(kInvalid, "{} needs the option {}.", option, needed);
  }
  if (Has("api_key_header") && (Has("api_key_parameter") || !IsHeaderName((*this)["api_key_header"])))
    return Fail(kInvalid, "api_key_header is the name of a header, and does not go with api_key_parameter.");
  if (!IsHeaderValue((*this)["bearer_token"] + (*this)["api_key"]))
    return Fail(kInvalid, "The token or key holds a line break or another control character. Remove it.");
  return CheckOAuth(*this);
}

struct SignIn::Token {
  // Held while it is renewed, as a refresh token may be good only once.
  std::mutex mutex;
  std::string value;
  int64_t renew_at_micros = 0;
  // The latest that the server has given.
  std::string refresh_token;
};

SignIn::SignIn(HttpSettings settings, Transport& transport) : settings_(std::move(settings)), transport_(transport) {
  for (const char* key : {"bearer_token", "api_key", "client_secret", "refresh_token"}) Hide(settings_[key]);
  // Some APIs take a key in the place of the user, with no password or with `X`.
  Hide(settings_[settings_["password"].size() > 1 ? "password" : "user"]);
  if (!settings_.Has("client_secret") && !settings_.Has("refresh_token") && !settings_.Has("private_key")) return;
  static std::mutex mutex;
  static std::map<std::map<std::string, std::string>, std::shared_ptr<Token>> tokens;
  const std::scoped_lock lock(mutex);
  token_ = tokens.try_emplace(settings_.options, std::make_shared<Token>()).first->second;
}

void SignIn::Hide(const std::string& secret) {
  for (const std::string& spelling : {secret, UrlEncode(secret), ReplaceAll(secret, "/", "\\/")})
    secrets_.Add(spelling);
}

std::string SignIn::BasicLogin(const std::string& user, const std::string& password) {
  const std::string code = arrow::util::base64_encode(user + ":" + password);
  Hide(code);
  return "Basic " + code;
}

Result<HttpRequest> SignIn::TokenRequest(const std::string& refresh_token) {
  HttpRequest request{Url::Parse(settings_["token_endpoint"]).value_or(Url()), {{"Accept", "application/json"}}};
  Url form;
  if (settings_.Has("private_key")) {
    const std::string jwt = TRY(NewJwt(settings_, transport_.clock().NowMicros()));
    Hide(jwt);
    request.body = form.With("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer").With("assertion", jwt).query;
    return request;
  }
  form = refresh_token.empty() ? form.With("grant_type", "client_credentials")
                               : form.With("grant_type", "refresh_token").With("refresh_token", refresh_token);
  const std::string& method = settings_["oauth_credential_exchange_method"];
  if (method != "body_only" && settings_.Has("client_secret"))
    request.headers.emplace_back("Authorization", BasicLogin(settings_["client_id"], settings_["client_secret"]));
  for (const char* key : {"client_id", "client_secret"}) {
    if (method != "header_only" && settings_.Has(key)) form = form.With(key, settings_[key]);
  }
  if (settings_.Has("oauth_scope")) form = form.With("scope", settings_["oauth_scope"]);
  request.body = form.query;
  return request;
}

Status SignIn::Renew(Token& token) {
  const int64_t now = transport_.clock().NowMicros();
  int64_t seconds = kJwtSeconds;
  if (settings_.Has("token_endpoint")) {
    if (token.refresh_token.empty()) token.refresh_token = settings_["refresh_token"];
    Hide(token.refresh_token);
    const HttpRequest request = TRY(TokenRequest(token.refresh_token));
    const HttpReply reply = TRY(transport_.Send(request));
    const JsonNode answer = ParseReply(*reply.body).value_or(JsonNode());
    if (!reply.IsSuccess() || TextOf(answer, "access_token").empty()) {
      const std::string why = Redacted(TextOf(answer, "error") + " " + TextOf(answer, "error_description"));
      return Fail(reply.status >= 500 ? kApiUnavailable : kApiAccessDenied,
                  "{} gave no token, but HTTP {} {}. Check the credentials and token_endpoint, and correct them with "
                  "ALTER CONNECTION.",
                  request.url.origin, reply.status, Quoted(Trim(why)));
    }
    token.value = TextOf(answer, "access_token");
    if (const std::string& next = TextOf(answer, "refresh_token"); !next.empty() && settings_.Has("refresh_token"))
      token.refresh_token = next;
    constexpr int64_t kLongestSeconds = 86'400;
    seconds = std::min(ParseCount(TextOf(answer, "expires_in")).value_or(kLongestSeconds), kLongestSeconds);
  } else {
    token.value = TRY(NewJwt(settings_, now));
  }
  token.renew_at_micros = now + (seconds * kMicrosPerSecond / 10 * 9);
  return {};
}

Result<std::string> SignIn::CurrentToken() {
  std::unique_lock lock(token_->mutex, std::defer_lock);
  constexpr int64_t kWaitMicros = 20'000;
  while (!lock.try_lock()) TRY(transport_.Sleep(kWaitMicros));
  if (token_->value == refused_ || transport_.clock().NowMicros() >= token_->renew_at_micros) TRY(Renew(*token_));
  refused_.clear();
  if (last_sent_ != token_->value) Hide(last_sent_ = token_->value);
  return last_sent_;
}

Status SignIn::AddTo(HttpRequest& request) {
  if (settings_.Has("api_key_parameter")) {
    request.url = request.url.With(settings_["api_key_parameter"], settings_["api_key"]);
  } else if (settings_.Has("api_key")) {
    request.headers.emplace_back(settings_.Has("api_key_header") ? settings_["api_key_header"] : "X-API-Key",
                                 settings_["api_key"]);
  }
  if (settings_.Has("user"))
    request.headers.emplace_back("Authorization", BasicLogin(settings_["user"], settings_["password"]));
  const std::string token = token_ ? TRY(CurrentToken()) : settings_["bearer_token"];
  if (!token.empty()) request.headers.emplace_back("Authorization", "Bearer " + token);
  return {};
}

bool SignIn::ForgetToken() {
  refused_ = last_sent_;
  return token_ != nullptr;
}

}  // namespace lakeload
