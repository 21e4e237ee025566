#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "base/error.h"

namespace lakeload {

/// A file without a name, in the folder that TMPDIR names. It vanishes with this object, and after a kill too.
class TemporaryFile {
 public:
  static Result<std::unique_ptr<TemporaryFile>> Create();
  virtual ~TemporaryFile() = default;

  virtual Status Append(std::string_view bytes) = 0;
  /// Fills `into`, unless the file ends first, and returns the number of bytes read.
  virtual Result<size_t> ReadAt(int64_t offset, std::span<char> into) = 0;
};

}  // namespace lakeload
