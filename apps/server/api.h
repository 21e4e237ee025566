#pragma once

#include <chrono>
#include <initializer_list>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include "http.h"
#include "lakeload/session.h"

// What the parts of the server share.

namespace lakeload {

using Json = nlohmann::ordered_json;
using WallClock = std::chrono::system_clock;

/// Bytes that are no UTF-8 become U+FFFD.
std::string JsonText(const Json& json);
std::string JsonString(std::string_view text);
HttpReply JsonReply(const Json& json);
/// Databricks' `{"error_code", "message"}`, with the status that goes with the error's class.
HttpReply ErrorReply(const Error& error);
std::unexpected<Error> InvalidParameter(std::string message);
Error NoSuchEndpoint();

/// `2030-01-31T12:00:00.000Z`
std::string IsoTime(WallClock::time_point time);
/// 32 hex digits that no one can guess.
std::string RandomId();

}  // namespace lakeload
