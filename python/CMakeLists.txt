find_package(Python 3.12 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED HINTS ${Python_SITELIB}/nanobind/cmake)

nanobind_add_module(lakeload_python NB_STATIC NB_SUPPRESS_WARNINGS NOMINSIZE native.cc)
# Beside the package's sources, so that this folder is all that Python needs on its path.
set_target_properties(lakeload_python PROPERTIES OUTPUT_NAME _native
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/lakeload)
target_include_directories(lakeload_python PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(lakeload_python PRIVATE $<LINK_ONLY:lakeload_commands> Threads::Threads)
target_link_options(lakeload_python PRIVATE -Wl,--exclude-libs,ALL)
