#include "sources/http/url.h"

#include <curl/curl.h>

#include <algorithm>
#include <memory>

#include "base/text.h"

namespace lakeload {
namespace {

// Leaves what is already encoded, and what gives a URL its structure.
std::string EncodeStray(std::string_view text) { return PercentEncode(text, "-._~:/?#[]@!$&'()*+,;=%"); }

std::optional<Url> ParseAgainst(const std::string& base, std::string_view text) {
  const std::unique_ptr<CURLU, void (*)(CURLU*)> handle(curl_url(), curl_url_cleanup);
  for (const std::string& url : {base, EncodeStray(text)}) {
    if (!url.empty() && curl_url_set(handle.get(), CURLUPART_URL, url.c_str(), CURLU_DISALLOW_USER) != CURLUE_OK)
      return std::nullopt;
  }
  const auto part = [&](CURLUPart which) {
    char* found = nullptr;
    curl_url_get(handle.get(), which, &found, CURLU_NO_DEFAULT_PORT);
    std::string copy = found != nullptr ? found : "";
    curl_free(found);
    return copy;
  };
  const std::string scheme = part(CURLUPART_SCHEME);
  if (scheme != "http" && scheme != "https") return std::nullopt;
  const std::string port = part(CURLUPART_PORT);
  return Url{Format("{}://{}{}{}", scheme, ToLower(part(CURLUPART_HOST)), port.empty() ? "" : ":", port),
             part(CURLUPART_PATH), part(CURLUPART_QUERY)};
}

// Servers differ in how often they decode a path, in whether `\` is a slash, and in whether `;` or NUL ends a name.
bool MayClimb(std::string path) {
  for (std::string decoded = PercentDecode(path); decoded != path; decoded = PercentDecode(path)) path = decoded;
  std::ranges::replace(path, '\\', '/');
  return std::ranges::any_of(Split(path, '/'), [](std::string_view segment) {
    return Trim(segment.substr(0, segment.find_first_of(std::string_view(";?#\0", 4)))) == "..";
  });
}

std::string_view WithoutLastSlash(std::string_view path) { return path.substr(0, path.find_last_not_of('/') + 1); }

// Takes what stands before the next `;` or `,` outside quotes, and gives it without the quotes.
std::string TakeParameter(std::string_view& rest) {
  std::string parameter;
  for (bool is_quoted = false; !rest.empty() && (is_quoted || (rest[0] != ';' && rest[0] != ','));
       rest.remove_prefix(1)) {
    if (rest[0] == '"') {
      is_quoted = !is_quoted;
      continue;
    }
    if (is_quoted && rest[0] == '\\' && rest.size() > 1) rest.remove_prefix(1);
    parameter += rest[0];
  }
  return parameter;
}

}  // namespace

std::optional<Url> Url::Parse(std::string_view text) { return ParseAgainst("", text); }

std::optional<Url> Url::Resolve(std::string_view link) const { return ParseAgainst(ToString(), Trim(link)); }

Result<Url> Url::Below(std::string_view rest) const {
  const std::string encoded = ReplaceAll(EncodeStray(rest), "#", "%23");
  const size_t mark = std::min(encoded.find('?'), encoded.size());
  const std::string added = encoded.substr(0, mark);
  if (added.starts_with("//") || added.contains("://") || MayClimb(added)) {
    return Fail("INVALID_OPTIONS",
                "A path lies below the connection's host and base_path, so it has no host and no `..`. Write it as "
                "'/orders'.");
  }
  Url url{origin, path, encoded.substr(std::min(mark + 1, encoded.size()))};
  if (!added.empty()) url.path = Format("{}{}{}", WithoutLastSlash(path), added.starts_with('/') ? "" : "/", added);
  return url;
}

Url Url::With(std::string_view name, std::string_view value) const {
  Url url{origin, path};
  for (const std::string_view pair : Split(query, '&')) {
    if (!pair.empty() && PercentDecode(pair.substr(0, pair.find('='))) != name) url.query += Format("{}&", pair);
  }
  url.query += Format("{}={}", UrlEncode(name), UrlEncode(value));
  return url;
}

bool Url::IsWithin(const Url& base) const {
  return origin == base.origin && (path + "/").starts_with(Format("{}/", WithoutLastSlash(base.path))) &&
         !MayClimb(path);
}

// Workday has `!` between the values of a prompt.
std::string UrlEncode(std::string_view text) { return PercentEncode(text, "-._~!"); }

std::optional<std::string> FindNextLink(std::string_view header) {
  while (true) {
    const size_t open = header.find('<');
    const size_t close = header.find('>', open);
    if (close == std::string_view::npos) return std::nullopt;
    const std::string_view target = header.substr(open + 1, close - open - 1);
    header.remove_prefix(close + 1);
    TakeParameter(header);
    while (header.starts_with(';')) {
      header.remove_prefix(1);
      const std::string parameter = ToLower(TakeParameter(header));
      const size_t sign = parameter.find('=');
      if (sign == std::string::npos || Trim(std::string_view(parameter).substr(0, sign)) != "rel") continue;
      if (std::ranges::contains(Split(Trim(std::string_view(parameter).substr(sign + 1)), ' '), "next"))
        return std::string(target);
    }
  }
}

}  // namespace lakeload
