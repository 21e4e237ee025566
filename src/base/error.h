#pragma once

#include <exception>
#include <string_view>
#include <utility>

#include "base/format.h"
#include "lakeload/result.h"

/// Yields the value of a Result, or returns its error from the enclosing function. In a std::initializer_list it may
/// only stand first: GCC does not destroy the items before it on that return.
#define TRY(...)                                             \
  ({                                                         \
    auto&& try_result = (__VA_ARGS__);                       \
    if (!try_result) [[unlikely]]                            \
      return std::unexpected(std::move(try_result).error()); \
    *std::move(try_result);                                  \
  })

namespace lakeload {

using Failure = std::unexpected<Error>;

Failure FailWith(std::string_view error_class, std::string_view format, std::format_args args);

/// `return Fail("PATH_NOT_FOUND", "No folder {}.", path);`
template <typename... Args>
Failure Fail(std::string_view error_class, std::format_string<const Args&...> format, const Args&... args) {
  return FailWith(error_class, format.get(), std::make_format_args(args...));
}

/// The border with libraries that throw: runs `body`, which returns a Result, and turns an exception into an error.
template <typename Body>
auto Catching(std::string_view error_class, std::string_view context, Body&& body) -> decltype(body()) {
  try {
    return std::forward<Body>(body)();
  } catch (const std::exception& thrown) {
    return Fail(error_class, "{}: {}", context, thrown.what());
  }
}

}  // namespace lakeload
