#pragma once

#include <bit>
#include <cstddef>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <new>
#include <span>
#include <string_view>
#include <utility>

namespace lakeload {

/// Growable bytes for hot loops: growth initialises nothing, and kPadding more bytes may always be read or scribbled
/// on.
class ByteBuffer {
 public:
  static constexpr size_t kPadding = 128;

  [[nodiscard]] char* data() { return bytes_.get(); }
  [[nodiscard]] const char* data() const { return bytes_.get(); }
  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] size_t capacity() const { return capacity_; }
  [[nodiscard]] std::string_view view() const { return {data(), size_}; }
  template <typename T>
  [[nodiscard]] std::span<const T> As() const {
    return {reinterpret_cast<const T*>(data()), size_ / sizeof(T)};
  }

  /// Where `count` more items may be written. Resize then keeps those that were.
  template <typename T = char>
  T* Room(size_t count) {
    const size_t needed = size_ + (count * sizeof(T));
    if (needed > capacity_ || !bytes_) [[unlikely]]
      Grow(needed);
    return reinterpret_cast<T*>(data() + size_);
  }
  void Resize(size_t size) { size_ = size; }

  /// Adds `count` items for the caller to fill.
  template <typename T = char>
  T* Extend(size_t count) {
    T* room = Room<T>(count);
    size_ += count * sizeof(T);
    return room;
  }
  void Append(std::string_view bytes) {
    if (!bytes.empty()) std::memcpy(Extend(bytes.size()), bytes.begin(), bytes.size());
  }
  void DropFront(size_t count) {
    size_ -= count;
    if (count > 0) std::memmove(data(), data() + count, size_);
  }

 private:
  struct Free {
    void operator()(char* bytes) const { std::free(bytes); }
  };

  [[gnu::noinline]] void Grow(size_t needed) {
    // Two or three times a power of two, with the padding. Among few sizes, malloc finds a free block at once.
    const size_t least = needed + kPadding;
    const size_t power = std::bit_ceil(least);
    const size_t capacity = (power / 4 * 3 >= least ? power / 4 * 3 : power) - kPadding;
    // realloc moves a large buffer by remapping it, so memory does not double.
    char* grown = static_cast<char*>(std::realloc(bytes_.get(), capacity + kPadding));
    if (grown == nullptr) throw std::bad_alloc();
    std::ignore = bytes_.release();
    bytes_.reset(grown);
    capacity_ = capacity;
  }

  std::unique_ptr<char, Free> bytes_;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

}  // namespace lakeload
