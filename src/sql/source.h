#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "base/error.h"

namespace lakeload {

/// Byte offsets into a SqlSource's text.
struct SourceSpan {
  uint32_t begin = 0;
  uint32_t end = 0;
};

/// Both count from 1; a column is a character.
struct SourcePosition {
  size_t line = 1;
  size_t column = 1;

  /// The position that follows `text`, if that starts here.
  [[nodiscard]] SourcePosition After(std::string_view text) const;
};

/// The text of one statement, and the one way to make an error that points into it.
class SqlSource {
 public:
  SqlSource() = default;
  explicit SqlSource(std::string text, SourcePosition start = {}) : text_(std::move(text)), start_(start) {}

  /// May hold credentials, so it belongs in no message or log.
  [[nodiscard]] std::string_view text() const { return text_; }
  [[nodiscard]] std::string_view TextOf(SourceSpan span) const {
    return text().substr(span.begin, span.end - span.begin);
  }
  /// Whether the span lies before anything that looks like a credential, so that a message may quote it.
  [[nodiscard]] bool MayShow(SourceSpan span) const;

  /// Adds the line, the column and the source line with a caret. Nothing from a credential onwards is shown.
  [[nodiscard]] Failure Locate(SourceSpan span, Error error) const;

  /// `return source.FailAt(name.span, "UNRESOLVED_COLUMN", "No column is named {}.", QuoteName(name.text));`
  template <typename... Args>
  [[nodiscard]] Failure FailAt(SourceSpan span, ErrorClass error_class, std::format_string<const Args&...> format,
                               const Args&... args) const {
    return Locate(span, FailWith(error_class, format.get(), std::make_format_args(args...)).error());
  }

  /// Points a lower layer's error at its cause: `TRY(source.At(option.span, TimeZone::Named(option.text)))`.
  template <typename T>
  [[nodiscard]] Result<T> At(SourceSpan span, Result<T> result) const {
    if (!result) return Locate(span, std::move(result).error());
    return result;
  }

 private:
  std::string text_;
  SourcePosition start_;
};

}  // namespace lakeload
