#include "sources/log/mysql/event_stream.h"

#include <isa-l/crc.h>

#include "base/text.h"
#include "sources/log/change_log.h"
#include "sources/log/mysql/numbers.h"
#include "types/text/quantity_text.h"

namespace lakeload::binlog {
namespace {

constexpr size_t kChecksumBytes = 4;
constexpr size_t kExpandedBytes = 256 << 10;
// The server writes none that is larger.
constexpr size_t kMostEventBytes = 1 << 30;

}  // namespace

Result<uint64_t> PositionIn(std::string_view file, uint64_t offset) {
  const std::optional<int64_t> number = ParseCount(file.substr(file.rfind('.') + 1));
  if (!number || std::cmp_greater(*number, FileOf(INT64_MAX)) || FileOf(offset) > 0) {
    return Fail(kLogNotReady, "The binary log's file {} needs a number up to {}. Run RESET BINARY LOGS AND GTIDS.",
                Quoted(file), FileOf(INT64_MAX));
  }
  return (static_cast<uint64_t>(*number) << kOffsetBits) + offset;
}

Result<std::optional<Event>> EventStream::Next() {
  if (!payload_) {
    const std::optional<std::string_view> bytes = TRY(source_());
    if (!bytes) return std::nullopt;
    const Event event = Check(*bytes);
    if (event.type != EventType::kPayload) {
      TRY(Pass(event));
      return event;
    }
    OpenPayload(event);
  }
  if (const std::optional<Event> inner = NextOfPayload()) return inner;
  TRY(Pass(*payload_));
  return std::exchange(payload_, std::nullopt);
}

Event EventStream::Check(std::string_view bytes) {
  Event event = Event::Parse(bytes);
  if (event.size != bytes.size()) ByteCursor::Refuse("an event has the wrong size");
  // This one always has room for a checksum, and says before it whether the file has them.
  if (event.type == EventType::kFormat) has_checksums_ = bytes[bytes.size() - kChecksumBytes - 1] != 0;
  if (!has_checksums_) return event;
  ByteCursor body(event.body);
  event.body = body.Take(body.left() - kChecksumBytes);
  const auto* start = reinterpret_cast<const unsigned char*>(bytes.begin());
  if (crc32_gzip_refl(0, start, bytes.size() - kChecksumBytes) != TakeLittle(body, kChecksumBytes))
    ByteCursor::Refuse("an event has the wrong checksum");
  return event;
}

Status EventStream::Pass(const Event& event) {
  if (event.type == EventType::kRotate) {
    ByteCursor body(event.body);
    const uint64_t offset = TakeLittle(body, 8);
    const uint64_t next = TRY(PositionIn(TakeRest(body), offset));
    if (next < position_) ByteCursor::Refuse("its files are out of order");
    position_ = next;
    return {};
  }
  // A read from the middle of a file gets the file's first event too.
  const bool is_repeated = event.type == EventType::kFormat && OffsetOf(position_) > kFirstOffset;
  const bool is_heartbeat = event.type == EventType::kHeartbeat || event.type == EventType::kHeartbeatV2;
  if (is_repeated || is_heartbeat || (event.flags & Event::kArtificial) != 0) return {};
  position_ += event.size;
  if (static_cast<uint32_t>(position_) != event.end) ByteCursor::Refuse("an event is missing");
  return {};
}

void EventStream::OpenPayload(const Event& event) {
  enum : uint8_t { kEnd, kSize, kCompression };
  enum : uint8_t { kZstd = 0, kNone = 255 };
  ByteCursor body(event.body);
  uint64_t compression = kZstd;
  for (uint64_t field = 0; (field = TakePacked(body)) != kEnd;) {
    ByteCursor value(body.Take(TakePacked(body)));
    if (field == kCompression) compression = TakePacked(value);
  }
  if (compression != kZstd && compression != kNone) ByteCursor::Refuse("a transaction has an unknown compression");
  if (!zstd_) zstd_ = Decompressor::For(Compression::kZstd);
  zstd_->Reset();
  decompressor_ = compression == kZstd ? zstd_.get() : nullptr;
  packed_ = TakeRest(body);
  payload_ = event;
}

bool EventStream::Expand(size_t size) {
  while (expanded_.size() - taken_ < size) {
    expanded_.DropFront(std::exchange(taken_, 0));
    std::span room(expanded_.Room(kExpandedBytes), kExpandedBytes);
    const size_t packed_before = packed_.size();
    if (decompressor_ == nullptr) {
      room = room.subspan(packed_.copy(room.data(), room.size()));
      packed_.remove_prefix(kExpandedBytes - room.size());
    } else if (decompressor_->Expand(packed_, room) == Decompressor::Outcome::kDamaged) {
      ByteCursor::Refuse("a compressed transaction cannot be expanded");
    }
    if (room.size() == kExpandedBytes && packed_.size() == packed_before) return false;
    expanded_.Resize(expanded_.size() + kExpandedBytes - room.size());
  }
  return true;
}

std::optional<Event> EventStream::NextOfPayload() {
  if (!Expand(1)) return std::nullopt;
  const size_t size = Expand(Event::kHeaderBytes) ? Event::Parse(expanded_.view().substr(taken_)).size : 0;
  if (size < Event::kHeaderBytes || size > kMostEventBytes || !Expand(size))
    ByteCursor::Refuse("a compressed transaction is cut off");
  return Event::Parse(expanded_.view().substr(std::exchange(taken_, taken_ + size), size));
}

}  // namespace lakeload::binlog
