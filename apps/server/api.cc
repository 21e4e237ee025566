#include "api.h"

#include <openssl/rand.h>

#include <array>
#include <ctime>
#include <nlohmann/json.hpp>
#include <stdexcept>

namespace lakeload {
namespace {

struct Verdict {
  int status;
  std::string_view code;
};

Verdict VerdictOn(std::string_view error_class) {
  static const std::map<std::string_view, Verdict> verdicts = {
      {"UNAUTHENTICATED", {401, "UNAUTHENTICATED"}},
      {"PERMISSION_DENIED", {403, "PERMISSION_DENIED"}},
      {"PATH_ALREADY_EXISTS", {409, "ALREADY_EXISTS"}},
      {"FILE_MODIFIED", {412, "PRECONDITION_FAILED"}},
      {"REQUEST_TOO_LARGE", {413, "REQUEST_TOO_LARGE"}},
      {"REQUEST_LIMIT_EXCEEDED", {429, "REQUEST_LIMIT_EXCEEDED"}},
      {"INTERNAL_ERROR", {500, "INTERNAL_ERROR"}},
      {"IO_ERROR", {500, "IO_ERROR"}},
      {"TEMPORARILY_UNAVAILABLE", {503, "TEMPORARILY_UNAVAILABLE"}},
      {"DISK_FULL", {507, "DISK_FULL"}}};
  if (const auto found = verdicts.find(error_class); found != verdicts.end()) return found->second;
  if (error_class.ends_with("NOT_FOUND") || error_class.starts_with("NO_SUCH_")) return {404, "NOT_FOUND"};
  return {400, "INVALID_PARAMETER_VALUE"};
}

}  // namespace

std::string JsonText(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

std::string JsonString(std::string_view text) { return JsonText(Json(text)); }

HttpReply JsonReply(const Json& json) { return {.body = JsonText(json)}; }

HttpReply ErrorReply(const Error& error) {
  const auto [status, code] = VerdictOn(error.error_class);
  HttpReply reply = JsonReply({{"error_code", code}, {"message", error.ToString()}});
  reply.status = status;
  if (status == 401) reply.headers["WWW-Authenticate"] = "Bearer";
  if (status == 429 || status == 503) reply.headers["Retry-After"] = "1";
  return reply;
}

std::unexpected<Error> InvalidParameter(std::string message) {
  return std::unexpected(Error{"INVALID_PARAMETER_VALUE", std::move(message)});
}

Error NoSuchEndpoint() { return {"ENDPOINT_NOT_FOUND", "Lakeload has no API with this method and path."}; }

std::string IsoTime(WallClock::time_point time) {
  const time_t seconds = WallClock::to_time_t(time);
  tm parts{};
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%FT%T.", gmtime_r(&seconds, &parts));
  const int64_t millis = time.time_since_epoch() / std::chrono::milliseconds(1) % 1000;
  return text.data() + std::to_string(1000 + millis).substr(1) + "Z";
}

std::string RandomId() {
  std::array<unsigned char, 32> bytes{};
  if (RAND_bytes(bytes.data(), bytes.size()) != 1) throw std::runtime_error("The system gives no random numbers.");
  std::string id;
  for (const unsigned char byte : bytes) id += "0123456789abcdef"[byte % 16];
  return id;
}

}  // namespace lakeload
