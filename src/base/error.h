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

/// What a caller may act on. An error's name is only for users, and two kinds can share one.
enum class ErrorKind : uint8_t {
  kOther,
  kCancelled,
  kOutOfMemory,
  kPermissionDenied,
  // Storage and other services.
  kPathNotFound,
  kUnavailable,
  kAccessDenied,
  kNoSuchBucket,
  kConditionFailed,
  kArchived,
  kUnsupportedRequest,
  // Files.
  kRefusedByArrow,
  kCorruptFile,
  kInvalidEncoding,
  kSchemaDrift,
  kNeedsDecoding,
  // Tables.
  kTableNotFound,
  kNotADeltaTable,
  kLogMissing,
  kDataFileMissing,
  kCommitOutcomeUnknown,
  kConcurrentChange,
  kNotNullViolated,
  kCheckViolated,
  // Queries.
  kUnresolvedColumn,
  kTypeMismatch,
  /// A function was misused, so that even its try_ form fails.
  kMisuse,
};

/// An error's name and kind. A bare name has the kind kOther, and an earlier error passes on both.
struct ErrorClass {
  // NOLINTBEGIN(google-explicit-constructor)
  constexpr ErrorClass(const char* text, ErrorKind its_kind = ErrorKind::kOther) : name(text), kind(its_kind) {}
  constexpr ErrorClass(std::string_view text, ErrorKind its_kind = ErrorKind::kOther) : name(text), kind(its_kind) {}
  ErrorClass(const Error& cause) : name(cause.error_class), kind(cause.kind) {}
  // NOLINTEND(google-explicit-constructor)

  std::string_view name;
  ErrorKind kind;
};

inline constexpr ErrorClass kOutOfMemory{"OUT_OF_MEMORY", ErrorKind::kOutOfMemory};
inline constexpr ErrorClass kInvalidEncoding{"INVALID_ENCODING", ErrorKind::kInvalidEncoding};
inline constexpr ErrorClass kTableNotFound{"TABLE_OR_VIEW_NOT_FOUND", ErrorKind::kTableNotFound};
inline constexpr ErrorClass kUnresolvedColumn{"UNRESOLVED_COLUMN.WITH_SUGGESTION", ErrorKind::kUnresolvedColumn};

Failure FailWith(ErrorClass error_class, std::string_view format, std::format_args args);

/// `return Fail("INVALID_PATH", "{} is no folder.", path);`
template <typename... Args>
Failure Fail(ErrorClass error_class, std::format_string<const Args&...> format, const Args&... args) {
  return FailWith(error_class, format.get(), std::make_format_args(args...));
}

template <typename T>
bool FailedWith(const Result<T>& result, ErrorKind kind) {
  return !result && result.error().kind == kind;
}

/// The border with libraries that throw: runs `body`, which returns a Result, and turns an exception into an error.
template <typename Body>
auto Catching(ErrorClass error_class, std::string_view context, Body&& body) -> decltype(body()) {
  try {
    return std::forward<Body>(body)();
  } catch (const std::exception& thrown) {
    return Fail(error_class, "{}: {}", context, thrown.what());
  }
}

}  // namespace lakeload
