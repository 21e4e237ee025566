#include "sources/log/postgresql/pgoutput.h"

#include <array>
#include <bit>

#include "sources/database/client.h"
#include "sources/log/change_blocks.h"

namespace lakeload {
namespace {

using enum PgMessage::Kind;

// PostgreSQL counts from the year 2000.
constexpr int64_t kEpochMicros = 946'684'800'000'000;

// Past the end, it gives zeros and empty texts.
class MessageReader {
 public:
  explicit MessageReader(std::string_view bytes) : rest_(bytes) {}

  [[nodiscard]] bool is_sound() const { return is_sound_; }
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
    Bytes(sizeof number).copy(reinterpret_cast<char*>(&number), sizeof number);
    return std::byteswap(number);
  }

  char Letter() { return static_cast<char>(Number<uint8_t>()); }

  std::string Name() {
    const std::string_view name = Bytes(rest_.find('\0'));
    Bytes(1);
    return std::string(name);
  }

  void Tuple(std::vector<std::string_view>& cells) {
    for (auto left = Number<uint16_t>(); left > 0 && is_sound_; --left) {
      const char form = Letter();
      Expect(form == 't' || form == 'u' || form == 'n');
      cells.push_back(form == 't' ? Bytes(Number<uint32_t>()) : (form == 'u' ? kUnchanged : std::string_view()));
    }
  }

 private:
  std::string_view rest_;
  bool is_sound_ = true;
};

void ReadRelation(MessageReader& in, PgMessage& message) {
  message.relation_id = in.Number<uint32_t>();
  message.relation = {{in.Name(), in.Name()}};
  in.Letter();
  for (auto left = in.Number<uint16_t>(); left > 0 && in.is_sound(); --left) {
    const bool is_logged = (in.Letter() & 1) != 0;
    message.relation.columns.push_back({in.Name(), in.Number<uint32_t>(), in.Number<int32_t>(), is_logged});
  }
}

PgMessage::Kind ReadRow(MessageReader& in, PgMessage::Kind kind, PgMessage& message) {
  message.relation_id = in.Number<uint32_t>();
  message.before.clear();
  message.after.clear();
  char part = in.Letter();
  if (kind == kDelete || (kind == kUpdate && part != 'N')) {
    in.Expect(part == 'K' || part == 'O');
    in.Tuple(message.before);
    if (kind == kDelete) return kind;
    part = in.Letter();
  }
  in.Expect(part == 'N');
  in.Tuple(message.after);
  return kind;
}

PgMessage::Kind ReadChange(MessageReader& in, PgMessage& message) {
  switch (in.Letter()) {
    case 'I': return ReadRow(in, kInsert, message);
    case 'U': return ReadRow(in, kUpdate, message);
    case 'D': return ReadRow(in, kDelete, message);
    case 'R': ReadRelation(in, message); return kRelation;
    case 'B':
      message.position = in.Number<uint64_t>();
      message.commit_micros = static_cast<int64_t>(in.Number<uint64_t>() + kEpochMicros);
      return kBegin;
    case 'C':
      // Its flags, and where the record starts.
      in.Bytes(1 + sizeof(uint64_t));
      message.position = in.Number<uint64_t>();
      return kCommit;
    case 'T': {
      auto left = in.Number<uint32_t>();
      in.Letter();
      for (message.truncated.clear(); left > 0 && in.is_sound(); --left)
        message.truncated.push_back(in.Number<uint32_t>());
      return kTruncate;
    }
    // An origin, a type, and a user's own message.
    case 'O':
    case 'Y':
    case 'M': return kOther;
    default: in.Expect(false); return kOther;
  }
}

}  // namespace

Status ParsePgMessage(std::string_view bytes, PgMessage& message) {
  MessageReader in(bytes);
  if (const char form = in.Letter(); form == 'k') {
    message.kind = kKeepalive;
    message.position = in.Number<uint64_t>();
  } else {
    in.Expect(form == 'w');
    // Two positions and the time of sending.
    in.Bytes(3 * sizeof(uint64_t));
    message.kind = ReadChange(in, message);
  }
  if (in.is_sound()) return {};
  return Fail(kDatabaseQueryFailed, "The server has sent a change that is not in pgoutput's format.");
}

std::string PgStatusMessage(uint64_t flushed) {
  std::string message = "r";
  // Written, flushed, applied, and the client's time, which may be unknown.
  for (const uint64_t number : {flushed, flushed, flushed, uint64_t{0}})
    message.append_range(std::bit_cast<std::array<char, sizeof number>>(std::byteswap(number)));
  return message + '\1';
}

}  // namespace lakeload
