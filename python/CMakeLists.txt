find_package(Python 3.12 REQUIRED COMPONENTS Interpreter Development.Module Development.SABIModule)
find_package(nanobind CONFIG REQUIRED HINTS ${Python_SITELIB}/nanobind/cmake)

# For Python 3.12 and later. It lies beside the package's sources, so that this folder is all that Python needs on its
# path.
nanobind_add_module(lakeload_python STABLE_ABI NB_STATIC NB_SUPPRESS_WARNINGS NOMINSIZE native.cc)
set_target_properties(lakeload_python PROPERTIES SUFFIX .${Python_SOABI}.so
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/lakeload)

# For Python 3.11, whose stable ABI is too small for nanobind. `./dev package` installs its headers.
set(nanobind_root ${Python_SITELIB}/nanobind)
add_library(lakeload_python311 MODULE EXCLUDE_FROM_ALL native.cc ${nanobind_root}/src/nb_combined.cpp)
set_target_properties(lakeload_python311 PROPERTIES PREFIX "" SUFFIX .cpython-311-x86_64-linux-gnu.so
                      CXX_VISIBILITY_PRESET hidden EXPORT_COMPILE_COMMANDS OFF)
target_compile_options(lakeload_python311 PRIVATE -fno-strict-aliasing -DNDEBUG)
target_include_directories(lakeload_python311 SYSTEM PRIVATE ${TOOLCHAIN_DIR}/../package/include/python3.11
                           ${nanobind_root}/include ${nanobind_root}/ext/robin_map/include)

foreach(module lakeload_python lakeload_python311)
  set_target_properties(${module} PROPERTIES OUTPUT_NAME _native BUILD_WITH_INSTALL_RPATH ON
                        INSTALL_RPATH ${PROJECT_BINARY_DIR}/lib/lakeload)
  target_link_libraries(${module} PRIVATE lakeload_library)
endforeach()

add_executable(lakeload_launcher EXCLUDE_FROM_ALL launcher.cc)
target_compile_definitions(lakeload_launcher PRIVATE LAKELOAD_VERSION="${PROJECT_VERSION}")
target_compile_options(lakeload_launcher PRIVATE -fno-exceptions)
set_target_properties(lakeload_launcher PROPERTIES OUTPUT_NAME lakeload)

set(in_wheel COMPONENT python EXCLUDE_FROM_ALL)
install(DIRECTORY lakeload/ DESTINATION . ${in_wheel}
        FILES_MATCHING REGEX "\\.(py|pyi|typed)$" PATTERN __pycache__ EXCLUDE PATTERN lib EXCLUDE)
install(FILES $<TARGET_FILE:lakeload_python> DESTINATION . RENAME _native.abi3.so ${in_wheel})
install(TARGETS lakeload_python311 DESTINATION . ${in_wheel})
install(TARGETS lakeload_launcher DESTINATION ../lakeload-${PROJECT_VERSION}.data/scripts ${in_wheel})
