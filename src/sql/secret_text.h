#pragma once

#include <cstddef>
#include <string_view>

// Tells credentials in SQL and in table properties, so that no log, message or table keeps one.

namespace lakeload {

/// Where the first thing that looks like a credential starts, or npos. This reads raw text, not tokens, as it matters
/// most when a quote is missing or a keyword is misspelled.
size_t FindSecret(std::string_view text);

/// Whether the key names a credential, or the value holds one, as a URL with a password does.
bool IsSecretProperty(std::string_view key, std::string_view value);

/// What is shown in place of one, as in Spark.
inline constexpr std::string_view kRedacted = "*********(redacted)";

}  // namespace lakeload
