#include "ledger/file_traits.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "storage/path.h"
#include "types/calendar.h"

namespace lakeload {
namespace {

constexpr std::string_view kVolumes = "/Volumes/";

uint64_t Hash(std::string_view text, uint64_t seed = 0) { return XXH3_64bits_withSeed(text.data(), text.size(), seed); }

uint64_t Hash(uint64_t one, uint64_t other) { return XXH3_64bits_withSeed(&one, sizeof one, other); }

}  // namespace

uint64_t StampOf(std::string_view version, const Inode& inode) {
  return version.empty() ? static_cast<uint64_t>(inode.changed_nanos) : Hash(version);
}

uint64_t IdOf(const Inode& inode) { return inode.number == 0 ? 0 : Hash(inode.number, inode.born_nanos); }

FileTraits FileTraits::Of(const LedgerEntry& entry) {
  return {entry.key, entry.listed_path.empty() ? entry.file_path : entry.listed_path, entry.size, entry.modified_micros,
          entry.inode};
}

uint64_t FileTraits::HashOf(Trait trait) const {
  if (trait == Trait::kInode) return inode;
  if (trait == Trait::kVolumePath) return shown.starts_with(kVolumes) ? Hash(shown) : 0;
  // tar, zip and many servers keep whole seconds.
  return Hash(FileName(key), Hash(size, modified_micros / kMicrosPerSecond));
}

std::string_view FileTraits::VolumeRoot() const {
  if (!shown.starts_with(kVolumes)) return "";
  // The catalog, the schema and the volume.
  size_t end = kVolumes.size() - 1;
  for (int names = 0; names < 3 && end != std::string_view::npos; ++names) end = shown.find('/', end + 1);
  if (end == std::string_view::npos || !key.ends_with(shown.substr(end))) return key;
  return key.substr(0, key.size() - (shown.size() - end) + 1);
}

}  // namespace lakeload
