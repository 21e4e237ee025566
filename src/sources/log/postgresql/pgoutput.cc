#include "sources/log/postgresql/pgoutput.h"

#include <array>
#include <bit>

#include "sources/database/client.h"
#include "sources/database/postgresql_wire.h"
#include "sources/log/change_blocks.h"

namespace lakeload {
namespace {

using enum PgMessage::Kind;

void ReadTuple(BigEndianReader& in, std::vector<std::string_view>& cells) {
  for (auto left = in.Number<uint16_t>(); left > 0 && in.is_sound(); --left) {
    const char form = in.Letter();
    in.Expect(form == 't' || form == 'u' || form == 'n');
    cells.push_back(form == 't' ? in.Bytes(in.Number<uint32_t>()) : (form == 'u' ? kUnchanged : std::string_view()));
  }
}

void ReadRelation(BigEndianReader& in, PgMessage& message) {
  message.relation_id = in.Number<uint32_t>();
  message.relation = {{in.Name(), in.Name()}};
  in.Letter();
  for (auto left = in.Number<uint16_t>(); left > 0 && in.is_sound(); --left) {
    const bool is_logged = (in.Letter() & 1) != 0;
    message.relation.columns.push_back({in.Name(), in.Number<uint32_t>(), in.Number<int32_t>(), is_logged});
  }
}

PgMessage::Kind ReadRow(BigEndianReader& in, PgMessage::Kind kind, PgMessage& message) {
  message.relation_id = in.Number<uint32_t>();
  message.before.clear();
  message.after.clear();
  char part = in.Letter();
  if (kind == kDelete || (kind == kUpdate && part != 'N')) {
    in.Expect(part == 'K' || part == 'O');
    ReadTuple(in, message.before);
    if (kind == kDelete) return kind;
    part = in.Letter();
  }
  in.Expect(part == 'N');
  ReadTuple(in, message.after);
  return kind;
}

PgMessage::Kind ReadChange(BigEndianReader& in, PgMessage& message) {
  switch (in.Letter()) {
    case 'I': return ReadRow(in, kInsert, message);
    case 'U': return ReadRow(in, kUpdate, message);
    case 'D': return ReadRow(in, kDelete, message);
    case 'R': ReadRelation(in, message); return kRelation;
    case 'B':
      message.position = in.Number<uint64_t>();
      message.commit_micros = static_cast<int64_t>(in.Number<uint64_t>() + kPgEpochMicros);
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
  BigEndianReader in(bytes);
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
