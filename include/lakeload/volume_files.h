#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>

#include "lakeload/result.h"

namespace lakeload {

struct VolumeEntry {
  /// `/Volumes/catalog/schema/volume/...`
  std::string path;
  std::string name;
  bool is_folder = false;
  int64_t size = 0;
  int64_t modified_micros = 0;
};

/// A file as it was when opened. It can be read until its session runs anything else, or ends.
struct VolumeFile {
  VolumeEntry entry;
  /// Fills `into`, unless the file ends first, and returns the number of bytes read.
  std::function<Result<size_t>(int64_t offset, std::span<char> into)> read;
};

}  // namespace lakeload
