#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

namespace lakeload {

/// Reads the parts of one of PostgreSQL's messages. Past the end, it gives zeros and empty texts, and is unsound.
class BigEndianReader {
 public:
  explicit BigEndianReader(std::string_view bytes) : rest_(bytes) {}

  [[nodiscard]] bool is_sound() const { return is_sound_; }
  [[nodiscard]] bool has_more() const { return is_sound_ && !rest_.empty(); }
  void Expect(bool holds) { is_sound_ &= holds; }

  std::string_view Bytes(size_t count) {
    Expect(count <= rest_.size());
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  template <typename T>
  T Number() {
    T number = 0;
    if (const std::string_view bytes = Bytes(sizeof number); bytes.size() == sizeof number)
      std::memcpy(&number, bytes.begin(), sizeof number);
    return std::byteswap(number);
  }

  char Letter() { return static_cast<char>(Number<uint8_t>()); }

  /// Up to a NUL.
  std::string Name() {
    const std::string_view name = Bytes(rest_.find('\0'));
    Bytes(1);
    return std::string(name);
  }

 private:
  std::string_view rest_;
  bool is_sound_ = true;
};

/// PostgreSQL counts from the year 2000.
inline constexpr int32_t kPgEpochDays = 10'957;
inline constexpr int64_t kPgEpochMicros = kPgEpochDays * 86'400'000'000;

}  // namespace lakeload
