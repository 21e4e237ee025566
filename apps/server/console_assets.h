#pragma once

#include <span>
#include <string_view>

namespace lakeload {

struct ConsoleAsset {
  /// Such as `/index.html`.
  std::string_view path;
  std::string_view content_type;
  std::string_view bytes;
};

/// The files of apps/server/console, which are built into the program.
std::span<const ConsoleAsset> ConsoleAssets();

}  // namespace lakeload
