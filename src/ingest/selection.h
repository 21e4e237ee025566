#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "catalog/catalog.h"
#include "formats/source/discovery.h"
#include "ledger/ledger.h"

namespace lakeload {

/// How the ledger names files.
struct FileKeys {
  std::function<std::string(std::string_view path)> key_of;
  std::function<std::string(std::string_view key)> path_of;
};

/// The catalog must outlive them.
FileKeys KeysOf(const Catalog& catalog);

enum class FileState : uint8_t {
  kNew,
  kLoaded,
  /// Loaded, but its content is another now.
  kChanged,
  /// Loaded, and only its time is another.
  kTouched,
  /// Loaded under a path that is gone.
  kMoved,
};

struct KnownFile {
  const SourceFile* file = nullptr;
  std::string key;
  FileState state = FileState::kNew;
  /// Of the earlier load.
  std::optional<LedgerEntry> entry;
  /// That load chose members or sheets in another way than the viewpoint does.
  bool may_lack_parts = false;
};

/// With what is known of the file before it is read.
LedgerEntry NewEntry(const KnownFile& file, const std::string& source);

/// What the ledger says of each file, in their order. One that the index has as loaded gets no entry.
Result<std::vector<KnownFile>> Recognize(Env env, const Ledger& ledger, std::span<const SourceFile> files,
                                         const FileKeys& keys, const Viewpoint& viewpoint = {},
                                         const LoadIndex* index = nullptr);

}  // namespace lakeload
