set(type.html "text/html; charset=utf-8")
set(type.css "text/css; charset=utf-8")
set(type.js "text/javascript; charset=utf-8")
set(type.svg "image/svg+xml")

file(GLOB files CONFIGURE_DEPENDS *.html *.css *.js *.svg)
set(assets "")
foreach(file ${files})
  cmake_path(GET file FILENAME name)
  cmake_path(GET file EXTENSION LAST_ONLY extension)
  file(READ ${file} bytes)
  string(APPEND assets "    {\"/${name}\", \"${type${extension}}\", R\"asset(${bytes})asset\"},\n")
endforeach()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})

file(CONFIGURE OUTPUT console_assets.cc @ONLY CONTENT [[
#include "console_assets.h"

std::span<const lakeload::ConsoleAsset> lakeload::ConsoleAssets() {
  static constexpr ConsoleAsset kAssets[] = {
@assets@  };
  return kAssets;
}
]])
add_library(lakeload_console STATIC ${CMAKE_CURRENT_BINARY_DIR}/console_assets.cc)
target_include_directories(lakeload_console PUBLIC ..)
