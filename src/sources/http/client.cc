#include "sources/http/client.h"

#include <algorithm>

#include "base/text.h"

namespace lakeload {
namespace {

constexpr std::string_view kLeavesHost = "API_REQUEST_FAILED.OUTSIDE_CONNECTION";
constexpr int kMostRedirects = 10;

bool IsRedirect(int status) { return (status >= 301 && status <= 303) || status == 307 || status == 308; }

bool HasHeader(const HttpRequest& request, std::string_view name) {
  return std::ranges::any_of(request.headers, [&](const auto& header) { return EqualsIgnoreCase(header.first, name); });
}

}  // namespace

Result<HttpReply> ApiClient::Send(HttpRequest request) {
  if (!HasHeader(request, "Accept")) request.headers.emplace_back("Accept", "application/json");
  if (request.body) request.headers.emplace_back("Content-Type", "application/json");
  bool has_renewed = false;
  for (int redirects = 0;;) {
    if (!request.url.IsWithin(base_)) {
      return Fail(kLeavesHost,
                  "The next request would go to {}, which is outside the connection's {}, so it was not sent. If that "
                  "is the API's address, an administrator can name it in the connection.",
                  Redacted(request.url.origin == base_.origin ? request.url.Shown() : request.url.origin),
                  base_.Shown());
    }
    HttpRequest signed_request = request;
    TRY(sign_in_.AddTo(signed_request));
    HttpReply reply = TRY(transport_.Send(signed_request));
    reply.url = request.url;
    if (reply.status == 401 && !std::exchange(has_renewed, true) && sign_in_.ForgetToken()) continue;
    if (!IsRedirect(reply.status) || reply.Header("location").empty()) return reply;
    if (++redirects > kMostRedirects) return FailFor(reply, kUnexpectedReply, "It redirects without end.");
    request.url = TRY(Follow(reply, reply.Header("location")));
    if (reply.status == 303) request.body.reset();
  }
}

Result<HttpReply> ApiClient::Get(const Url& url, const NamedTexts& headers) {
  HttpReply reply = TRY(Send({url, headers}));
  if (!reply.IsSuccess()) return Refusal(reply);
  return reply;
}

Result<JsonNode> ApiClient::GetJson(const Url& url) {
  const HttpReply reply = TRY(Get(url));
  Result<JsonNode> tree = ParseReply(*reply.body);
  if (!tree) return FailFor(reply, tree.error(), tree.error().message);
  return tree;
}

Result<Url> ApiClient::Follow(const HttpReply& reply, std::string_view link) const {
  if (std::optional<Url> url = reply.url.Resolve(link)) return *std::move(url);
  return Fail(kLeavesHost, "{} leads on to something that is no http or https URL, or that has a login of its own.",
              Redacted(reply.url.Shown()));
}

Result<JsonNode> ApiClient::SplitRecords(const HttpReply& reply, const FieldPath& path,
                                         const RecordSplitter::Handler& handler, bool& has_found) const {
  RecordSplitter splitter(path, handler);
  bool is_first = true;
  const auto take = [&](std::string_view block) {
    if (std::exchange(is_first, false) && block.starts_with("\xEF\xBB\xBF")) block.remove_prefix(3);
    return splitter.Take(block);
  };
  Result<JsonNode> around = reply.body->EachBlock(take).and_then([&] { return splitter.Finish(); });
  if (!around && !FailedWith(around, ErrorKind::kCancelled))
    return FailFor(reply, around.error(), around.error().message);
  has_found = splitter.has_found();
  return around;
}

Failure ApiClient::Refusal(const HttpReply& reply) const {
  if (reply.status == 401 || reply.status == 403) {
    return FailFor(reply, kApiAccessDenied,
                   "Check the connection's credentials and their rights, and correct them with ALTER CONNECTION.");
  }
  if (reply.status == 429 || reply.status >= 500) {
    const std::string wait = Redacted(reply.Header("retry-after"));
    return FailFor(reply, kApiUnavailable,
                   Format("Run it again later, or raise retries.{}",
                          wait.empty() ? "" : Format(" Its Retry-After is {}.", Quoted(wait))));
  }
  return FailFor(reply, "API_REQUEST_FAILED.REFUSED", "Check what is read, and the options.");
}

Failure ApiClient::FailFor(const HttpReply& reply, ErrorClass error_class, std::string_view why) const {
  // Secrets go before the text is cut, so that no part of one stays.
  constexpr size_t kReadBytes = 1 << 16;
  constexpr size_t kShownBytes = 300;
  std::string start = Redacted(reply.body->Start(kReadBytes).value_or(""));
  if (start.size() > kShownBytes) start.replace(kShownBytes, std::string::npos, "...");
  start.resize(FindInvalidUtf8(start).value_or(start.size()));
  std::ranges::replace_if(start, [](unsigned char c) { return c < ' ' || c == 0x7F; }, ' ');
  return Fail(error_class, "{} answered HTTP {}. {}{}{}", Redacted(reply.url.Shown()), reply.status, why,
              start.empty() ? "" : "\nThe reply: ", start);
}

}  // namespace lakeload
