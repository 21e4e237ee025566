#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "ledger/entry.h"
#include "storage/storage.h"

namespace lakeload {

/// LedgerEntry::stamp and LedgerEntry::inode of a FileInfo or a SourceFile.
uint64_t StampOf(std::string_view version, const Inode& inode);
uint64_t StampOf(const auto& file) { return StampOf(file.version, file.inode); }
uint64_t IdOf(const Inode& inode);

/// In place of a stamp, for an entry that has none.
inline bool HasStayedSince(int64_t micros, const Inode& inode) { return inode.changed_nanos / 1000 <= micros; }

inline uint64_t ContentHash(int64_t size, uint64_t fingerprint) { return fingerprint ^ static_cast<uint64_t>(size); }

/// What a file may keep when it gets another key, the surest first.
enum class Trait : uint8_t { kInode, kVolumePath, kNameAndTime };
inline constexpr std::array kTraits = {Trait::kInode, Trait::kVolumePath, Trait::kNameAndTime};

struct FileTraits {
  std::string_view key;
  /// As users see it.
  std::string_view shown;
  int64_t size = 0;
  int64_t modified_micros = 0;
  uint64_t inode = 0;
  /// 0 if it is unknown, as for any entry.
  int64_t born_micros = 0;

  static FileTraits Of(const LedgerEntry& entry);

  /// 0 if the file lacks the trait.
  [[nodiscard]] uint64_t HashOf(Trait trait) const;
  /// What the keys of the files in its volume start with. Empty for a file in none.
  [[nodiscard]] std::string_view VolumeRoot() const;
};

}  // namespace lakeload
