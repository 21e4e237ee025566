#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "ledger/ledger.h"

namespace lakeload {

/// A digest of a ledger in memory, which spares reading its segments for each listing and each batch. It takes about
/// 90 bytes for a file.
class LoadIndex {
 public:
  /// Only segments that may hold keys with this prefix are read.
  LoadIndex(LoaderInfo loader, std::string key_prefix);
  ~LoadIndex();

  /// Reads the segments that it has not seen. Starts again after a RESTORE or REPLACE.
  Status CatchUp(const Ledger& ledger);

  /// Nothing unless the file is loaded as it is now. The time is INT64_MAX if the loader's source did not itself
  /// load it.
  [[nodiscard]] std::optional<int64_t> LoadedAt(std::string_view key, const auto& file) const {
    return LoadedAt(key, file.size, file.modified_micros, StampOf(file), file.inode);
  }
  [[nodiscard]] bool Covers(const Segment& segment) const;
  /// False only if no covered segment has such an entry.
  [[nodiscard]] bool MayHold(std::string_view key) const;
  /// The same for the hash of a trait, or a ContentHash.
  [[nodiscard]] bool MayHold(uint64_t hash) const;
  /// Changes whenever files may have become unloaded.
  [[nodiscard]] int64_t generation() const { return generation_; }

 private:
  struct Digests;

  [[nodiscard]] std::optional<int64_t> LoadedAt(std::string_view key, int64_t size, int64_t modified_micros,
                                                uint64_t stamp, const Inode& inode) const;
  Status Read(const Snapshot& table, const Segment& segment);

  LoaderInfo loader_;
  std::string key_prefix_;
  std::optional<Ledger> ledger_;
  std::unique_ptr<Digests> digests_;
  int64_t generation_ = 0;
};

}  // namespace lakeload
