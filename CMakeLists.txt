cmake_minimum_required(VERSION 3.28)
project(lakeload VERSION 0.1.0 LANGUAGES CXX)

option(LAKELOAD_TESTS "Build the unit tests" ON)
option(LAKELOAD_PYTHON "Build the Python module" ON)

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -Werror=unused-result -fno-semantic-interposition)
add_link_options(-Wl,--as-needed)

find_program(CCACHE ccache)
if(CCACHE)
  # With base_dir, checkouts in different folders share one cache.
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE} base_dir=${PROJECT_SOURCE_DIR} hash_dir=false)
endif()

include(cmake/dependencies.cmake)
include(cmake/adbc_drivers.cmake)
include(cmake/duckdb_header.cmake)
include(cmake/layers.cmake)

foreach(layer base storage cloud types kafka formats delta ledger sql catalog adbc table plan query ingest commands)
  add_subdirectory(src/${layer})
endforeach()
add_subdirectory(apps/server)
add_subdirectory(apps/cli)
if(LAKELOAD_PYTHON)
  add_subdirectory(python)
endif()

add_subdirectory(tests/fuzz)
if(LAKELOAD_TESTS)
  enable_testing()
  add_subdirectory(tests/unit)
  add_subdirectory(tests/simulation)
endif()
