#pragma once

#include <memory>

#include "sources/http/reply_json.h"
#include "sources/http/sign_in.h"

namespace lakeload {

/// The one way to an API. Every request, and so every link and redirect, stays below the connection's base URL.
class ApiClient {
 public:
  /// The clock and the monitor must outlive it.
  ApiClient(Url base, HttpSettings settings, Clock& clock, const Monitor& monitor, RetryRules rules)
      : base_(std::move(base)), transport_(clock, monitor, rules), sign_in_(std::move(settings), transport_) {}

  [[nodiscard]] const Url& base() const { return base_; }
  [[nodiscard]] Transport& transport() { return transport_; }

  /// The reply after any redirects, whatever its status.
  Result<HttpReply> Send(HttpRequest request);
  /// The same, with an error unless it is a success.
  Result<HttpReply> Get(const Url& url, const NamedTexts& headers = {});
  Result<JsonNode> GetJson(const Url& url);
  /// Where a link in the reply leads.
  [[nodiscard]] Result<Url> Follow(const HttpReply& reply, std::string_view link) const;

  /// Hands over the records of a reply, and gives the JSON around them. `has_found` tells whether `path` was there.
  Result<JsonNode> SplitRecords(const HttpReply& reply, const FieldPath& path, const RecordSplitter::Handler& handler,
                                bool& has_found) const;

  /// The error for a reply that is no success.
  [[nodiscard]] Failure Refusal(const HttpReply& reply) const;
  /// An error that says which request it was and how the reply starts, without any secret.
  [[nodiscard]] Failure FailFor(const HttpReply& reply, ErrorClass error_class, std::string_view why) const;
  [[nodiscard]] std::string Redacted(std::string text) const { return sign_in_.Redacted(std::move(text)); }

 private:
  Url base_;
  Transport transport_;
  SignIn sign_in_;
};

}  // namespace lakeload
