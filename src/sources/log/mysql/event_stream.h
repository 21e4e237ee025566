#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "base/byte_buffer.h"
#include "base/error.h"
#include "formats/decompressor.h"
#include "sources/log/mysql/events.h"

namespace lakeload::binlog {

/// A position has the file's number above the offset.
inline constexpr unsigned kOffsetBits = 40;
inline constexpr uint64_t kFirstOffset = 4;
constexpr uint64_t FileOf(uint64_t position) { return position >> kOffsetBits; }
constexpr uint64_t OffsetOf(uint64_t position) { return position - (FileOf(position) << kOffsetBits); }
/// In a file such as `binlog.000042`.
Result<uint64_t> PositionIn(std::string_view file, uint64_t offset);

/// The events that a server sends, checked, and with those of a compressed transaction in its place.
class EventStream {
 public:
  /// Gives one event's bytes, which last until the next call, or nothing at the end.
  using Source = std::function<Result<std::optional<std::string_view>>()>;

  EventStream(Source source, uint64_t position) : source_(std::move(source)), position_(position) {}

  /// The event lasts until the next call.
  Result<std::optional<Event>> Next();
  /// What follows the last event. It passes a compressed transaction only with the event kPayload, which comes after
  /// those that it holds.
  [[nodiscard]] uint64_t position() const { return position_; }

 private:
  Event Check(std::string_view bytes);
  Status Pass(const Event& event);
  void OpenPayload(const Event& event);
  // Whether there are that many bytes to take.
  bool Expand(size_t size);
  std::optional<Event> NextOfPayload();

  Source source_;
  uint64_t position_;
  bool has_checksums_ = false;
  std::optional<Event> payload_;
  std::string_view packed_;
  // Null if the payload is not compressed.
  Decompressor* decompressor_ = nullptr;
  std::unique_ptr<Decompressor> zstd_;
  ByteBuffer expanded_;
  size_t taken_ = 0;
};

}  // namespace lakeload::binlog
