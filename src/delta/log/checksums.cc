#include "delta/log/checksums.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "delta/log/action_codec.h"

namespace lakeload {
namespace {

constexpr std::string_view kMemberName = R"("lakeloadChecksum":)";

uint64_t Hash(std::string_view bytes) { return XXH64(bytes.data(), bytes.size(), 0); }

std::string MemberFor(std::string_view rest) { return Format(R"({}"{:016x}",)", kMemberName, Hash(rest)); }

// It lies just before the Parquet footer, where no offset of the file points.
struct Block {
  std::array<char, 8> magic = {'L', 'L', 'C', 'K', 'S', 'U', 'M', '1'};
  uint64_t of_state = 0;
  uint64_t of_file = 0;
};

// A Parquet file ends in the length of its footer, and in four bytes of its own magic.
struct Trailer {
  uint32_t footer_bytes = 0;
  uint32_t magic = 0;
};

template <typename T>
Result<T> ReadStruct(InputFile& file, int64_t offset) {
  std::array<char, sizeof(T)> bytes{};
  if (offset >= 0) TRY(file.ReadAt(offset, bytes));
  return std::bit_cast<T>(bytes);
}

uint64_t HashOfState(const Actions& actions) {
  return Hash(ActionsToJson({.protocol = actions.protocol, .metadata = actions.metadata, .txns = actions.txns}));
}

}  // namespace

std::string WithChecksum(std::string_view text, std::string_view opening) {
  const std::string_view rest = text.substr(opening.size());
  return Format("{}{}{}", opening, MemberFor(rest), rest);
}

std::optional<bool> MatchesChecksum(std::string_view text, std::string_view opening) {
  if (!text.starts_with(opening) || !text.substr(opening.size()).starts_with(kMemberName)) return std::nullopt;
  text.remove_prefix(opening.size());
  return text.starts_with(MemberFor(text.substr(std::min(MemberFor("").size(), text.size()))));
}

void CheckpointChecksums::Insert(const Actions& actions, std::string& file) {
  uint32_t footer_bytes = 0;
  std::memcpy(&footer_bytes, &file[file.size() - sizeof(Trailer)], sizeof footer_bytes);
  const auto block =
      std::bit_cast<std::array<char, sizeof(Block)>>(Block{.of_state = HashOfState(actions), .of_file = Hash(file)});
  file.insert(file.size() - sizeof(Trailer) - footer_bytes, std::string_view(block));
}

Result<std::optional<CheckpointChecksums>> CheckpointChecksums::Read(InputFile& file) {
  CheckpointChecksums checksums;
  const int64_t trailer = file.info().size - int64_t{sizeof(Trailer)};
  checksums.offset_ = trailer - TRY(ReadStruct<Trailer>(file, trailer)).footer_bytes - int64_t{sizeof(Block)};
  const Block block = TRY(ReadStruct<Block>(file, checksums.offset_));
  if (block.magic != Block().magic) return std::nullopt;
  checksums.of_state_ = block.of_state;
  checksums.of_file_ = block.of_file;
  return checksums;
}

bool CheckpointChecksums::MatchesState(const Actions& actions) const { return HashOfState(actions) == of_state_; }

Result<bool> CheckpointChecksums::MatchesFile(InputFile& file) const {
  constexpr int64_t kReadBytes = 256 << 10;
  XXH64_state_t state;
  XXH64_reset(&state, 0);
  std::string bytes;
  for (const auto& [begin, end] :
       {std::pair(int64_t{0}, offset_), std::pair(offset_ + int64_t{sizeof(Block)}, file.info().size)}) {
    for (int64_t offset = begin; offset < end; offset += kReadBytes) {
      bytes.resize(static_cast<size_t>(std::min(kReadBytes, end - offset)));
      XXH64_update(&state, bytes.data(), TRY(file.ReadAt(offset, bytes)));
    }
  }
  return XXH64_digest(&state) == of_file_;
}

}  // namespace lakeload
