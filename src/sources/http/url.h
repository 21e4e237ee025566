#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"

namespace lakeload {

/// An http or https address without a login or a fragment. Its parts are percent-encoded.
struct Url {
  /// Scheme, host and port in their one spelling, such as `https://example.com:8443`.
  std::string origin;
  std::string path = "/";
  std::string query;

  static std::optional<Url> Parse(std::string_view text);
  /// Where a link on this page leads.
  [[nodiscard]] std::optional<Url> Resolve(std::string_view link) const;
  /// With `rest`, which may have a query, after this path. Fails if it could lead elsewhere.
  [[nodiscard]] Result<Url> Below(std::string_view rest) const;
  /// With this parameter in the place of any of its name.
  [[nodiscard]] Url With(std::string_view name, std::string_view value) const;
  /// Whether it has the origin of `base`, and a path at or below that one's.
  [[nodiscard]] bool IsWithin(const Url& base) const;

  [[nodiscard]] std::string ToString() const { return query.empty() ? Shown() : Shown() + "?" + query; }
  /// Without the query, which may hold a key.
  [[nodiscard]] std::string Shown() const { return origin + path; }
};

/// For a name or a value in a query or a form, or one segment of a path.
std::string UrlEncode(std::string_view text);

/// The target that has rel="next" in the value of a Link header (RFC 8288).
std::optional<std::string> FindNextLink(std::string_view header);

}  // namespace lakeload
