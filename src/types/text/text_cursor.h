#pragma once

#include <cstddef>
#include <string_view>

#include "base/text.h"

namespace lakeload {

/// Reads a short text from left to right. A call that returns false consumes nothing.
class TextCursor {
 public:
  explicit TextCursor(std::string_view text) : rest_(text) {}

  [[nodiscard]] bool AtEnd() const { return rest_.empty(); }
  [[nodiscard]] char Peek() const { return rest_.empty() ? '\0' : rest_.front(); }
  [[nodiscard]] std::string_view rest() const { return rest_; }

  bool Skip(char c) {
    if (!rest_.starts_with(c)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  bool SkipIgnoringCase(std::string_view word) {
    if (!EqualsIgnoreCase(rest_.substr(0, word.size()), word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  template <typename Predicate>
  std::string_view TakeWhile(Predicate accepts, size_t most = std::string_view::npos) {
    size_t size = 0;
    while (size < rest_.size() && size < most && accepts(rest_[size])) ++size;
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  [[nodiscard]] size_t CountDigits() const { return TextCursor(*this).TakeWhile(IsDigit).size(); }

  /// Reads `fewest` to `most` digits, where `most` is at most 9.
  bool Number(size_t fewest, size_t most, int& value) {
    size_t size = 0;
    int number = 0;
    for (; size < rest_.size() && size < most && IsDigit(rest_[size]); ++size)
      number = (number * 10) + (rest_[size] - '0');
    if (size < fewest) return false;
    rest_.remove_prefix(size);
    value = number;
    return true;
  }

 private:
  std::string_view rest_;
};

}  // namespace lakeload
