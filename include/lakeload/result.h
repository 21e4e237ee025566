#pragma once

#include <cstdint>
#include <expected>
#include <string>

namespace lakeload {

enum class ErrorKind : uint8_t;

/// Why an operation failed.
struct Error {
  /// A stable name that programs may match, such as `TABLE_OR_VIEW_NOT_FOUND`. Databricks' name where it has one.
  std::string error_class;
  /// For people: what happened, where, and what would help.
  std::string message;
  /// For the library's own use.
  ErrorKind kind{};

  /// `[ERROR_CLASS] message`.
  [[nodiscard]] std::string ToString() const { return "[" + error_class + "] " + message; }
};

template <typename T>
using Result = std::expected<T, Error>;

using Status = Result<void>;

}  // namespace lakeload
