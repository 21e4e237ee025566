#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include <vector>
#include "delta/actions.h"
#include "delta/snapshot.h"
#include "storage/storage.h"

namespace lakeload {

/// The file that holds the vector, as the log would spell its path. Nothing without a vector, or for an inline one.
Result<std::optional<std::string>> DeletionVectorPath(const std::optional<DeletionVector>& vector);

/// Whether the row with this number in its data file is deleted. Each copy is for one thread.
using IsRowDeleted = std::function<bool(int64_t row)>;

/// Empty for a file without a vector.
Result<IsRowDeleted> ReadDeletionVector(Storage& storage, const std::string& location, const AddFile& file);

/// Whether a change to this table hides rows with deletion vectors, in place of rewriting their files.
bool WritesDeletionVectors(const Snapshot& table);

/// Collects one commit's vectors, which share a file.
class DeletionVectorWriter {
 public:
  DeletionVectorWriter(Storage& storage, std::string location);

  /// Gives the file, which holds `rows` rows, with a vector that also hides those whose bits are set in `gone`.
  Result<AddFile> Hide(AddFile file, int64_t rows, const std::vector<bool>& gone);
  Status Finish();
  [[nodiscard]] std::string path() const;

 private:
  Storage& storage_;
  std::string location_;
  std::string uuid_bytes_;
  std::string content_;
};

}  // namespace lakeload
