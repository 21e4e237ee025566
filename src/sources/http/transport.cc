#include "sources/http/transport.h"

#include <curl/curl.h>

#include <algorithm>

#include "base/sleep.h"
#include "base/text.h"
#include "cloud/trust_store.h"
#include "types/calendar.h"
#include "types/text/quantity_text.h"

namespace lakeload {
namespace {

constexpr int64_t kConnectSeconds = 5;
constexpr int64_t kFirstWaitMicros = 250'000;
constexpr int64_t kLongestWaitMicros = 15 * kMicrosPerMinute;

struct Transfer {
  HttpReply& reply;
  const Monitor& monitor;
  Status stored;
};

size_t TakeBody(char* bytes, size_t /*one*/, size_t size, void* state) {
  auto& transfer = *static_cast<Transfer*>(state);
  transfer.stored = Catching(kOutOfMemory, "A reply", [&] { return transfer.reply.body->Append({bytes, size}); });
  return transfer.stored ? size : CURL_WRITEFUNC_ERROR;
}

size_t TakeHeader(char* bytes, size_t /*one*/, size_t size, void* state) {
  std::map<std::string, std::string>& headers = static_cast<Transfer*>(state)->reply.headers;
  const std::string_view line(bytes, size);
  // Those before were a proxy's, or of an interim reply.
  if (line.starts_with("HTTP/")) headers.clear();
  if (const size_t colon = line.find(':'); colon != std::string_view::npos && IsHeaderName(line.substr(0, colon))) {
    std::string& value = headers[ToLower(line.substr(0, colon))];
    value += Format("{}{}", value.empty() ? "" : ", ", Trim(line.substr(colon + 1)));
  }
  return size;
}

int IsCancelled(void* state, curl_off_t /*to_get*/, curl_off_t /*got*/, curl_off_t /*to_put*/, curl_off_t /*put*/) {
  return static_cast<Transfer*>(state)->monitor.cancelled ? 1 : 0;
}

// Some APIs, such as GitHub's, throttle with 403.
bool IsPassing(const HttpReply& reply) {
  const int status = reply.status;
  return status == 408 || status == 429 || (status >= 500 && status != 501) ||
         (status == 403 && !reply.Header("retry-after").empty());
}

// A server that has never answered is more likely misnamed than restarting.
bool IsPassing(CURLcode code, bool was_reached) {
  switch (code) {
    case CURLE_GOT_NOTHING:
    case CURLE_PARTIAL_FILE:
    case CURLE_RECV_ERROR:
    case CURLE_SEND_ERROR:
    case CURLE_HTTP2:
    case CURLE_HTTP2_STREAM: return true;
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
    case CURLE_SSL_CONNECT_ERROR:
    case CURLE_OPERATION_TIMEDOUT: return was_reached;
    default: return false;
  }
}

Failure NoReplyFailure(const Url& url, CURLcode code) {
  std::string_view advice = "Check the connection's host and port, and that the server is up.";
  if (code == CURLE_PEER_FAILED_VERIFICATION) advice = "For a private authority, name its file in SSL_CERT_FILE.";
  if (code == CURLE_OPERATION_TIMEDOUT) advice = "Check the connection's host and port or, if it is slow, set timeout.";
  return Fail(kApiUnavailable, "No whole reply came from {}: {}. {}", url.origin, curl_easy_strerror(code), advice);
}

}  // namespace

std::string HttpReply::Header(std::string_view name) const {
  const auto found = headers.find(ToLower(name));
  return found == headers.end() ? "" : found->second;
}

std::optional<int64_t> HttpReply::TimeIn(std::string_view name) const {
  const int64_t seconds = curl_getdate(Header(name).c_str(), nullptr);
  return seconds < 0 ? std::nullopt : std::optional(seconds * kMicrosPerSecond);
}

bool IsHeaderName(std::string_view name) { return !name.empty() && PercentEncode(name, "!#$&'*+-.^_`|~") == name; }

bool IsHeaderValue(std::string_view value) {
  return std::ranges::none_of(value, [](unsigned char c) { return (c < ' ' && c != '\t') || c == 0x7F; });
}

Transport::Transport(Clock& clock, const Monitor& monitor, RetryRules rules)
    : clock_(clock), monitor_(monitor), rules_(rules) {
  [[maybe_unused]] static const CURLcode kStarted = curl_global_init(CURL_GLOBAL_DEFAULT);
  curl_.reset(curl_easy_init(), curl_easy_cleanup);
}

Result<int> Transport::SendOnce(const HttpRequest& request, HttpReply& reply) {
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(nullptr, curl_slist_free_all);
  for (const auto& [name, value] : request.headers) {
    if (!IsHeaderName(name) || !IsHeaderValue(value))
      return Fail("INVALID_OPTIONS", "A header, key or token holds a line break or another control character.");
    headers.reset(curl_slist_append(headers.release(), Format("{}: {}", name, value).c_str()));
  }
  Transfer transfer{reply, monitor_};
  CURL* const curl = curl_.get();
  // This keeps the open connections.
  curl_easy_reset(curl);
  curl_easy_setopt(curl, CURLOPT_URL, request.url.ToString().c_str());
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_CAINFO, TrustStore().c_str());
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "lakeload");
  curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "");
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  if (request.body) curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request.body->c_str());
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, std::max<int64_t>(rules_.timeout_micros / kMicrosPerSecond, 1));
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, TakeBody);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, TakeHeader);
  curl_easy_setopt(curl, CURLOPT_HEADERDATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, IsCancelled);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &transfer);
  const CURLcode code = curl_easy_perform(curl);
  int64_t status = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  curl_easy_reset(curl);
  reply.status = static_cast<int>(status);
  TRY(monitor_.CheckCancelled());
  TRY(transfer.stored);
  return code;
}

std::optional<int64_t> Transport::StatedWait(const HttpReply& reply) const {
  if (const std::optional<int64_t> seconds = ParseCount(reply.Header("retry-after")))
    return std::min(*seconds, INT64_MAX / kMicrosPerSecond) * kMicrosPerSecond;
  return reply.TimeIn("retry-after").transform([&](int64_t time) {
    return time - reply.TimeIn("date").value_or(clock_.NowMicros());
  });
}

Result<HttpReply> Transport::Send(const HttpRequest& request) {
  for (int64_t attempt = 0;; ++attempt) {
    TRY(monitor_.CheckCancelled());
    HttpReply reply;
    const auto code = static_cast<CURLcode>(TRY(SendOnce(request, reply)));
    if (reply.status != 0) reached_ = request.url.origin;
    const bool is_passing = code == CURLE_OK ? IsPassing(reply) : IsPassing(code, reached_ == request.url.origin);
    const int64_t wait = StatedWait(reply).value_or(kFirstWaitMicros << std::min<int64_t>(attempt, 8));
    if (!is_passing || attempt >= rules_.retries || wait > kLongestWaitMicros) {
      if (code != CURLE_OK) return NoReplyFailure(request.url, code);
      return reply;
    }
    TRY(Sleep(wait));
  }
}

Status Transport::Sleep(int64_t micros) { return SleepUnlessCancelled(clock_, monitor_, micros); }

}  // namespace lakeload
