find_package(Python 3.12 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED HINTS ${Python_SITELIB}/nanobind/cmake)

nanobind_add_module(lakeload_python NB_STATIC NB_SUPPRESS_WARNINGS NOMINSIZE native.cc)
# Beside the package's sources, so that this folder is all that Python needs on its path.
set_target_properties(lakeload_python PROPERTIES OUTPUT_NAME _native
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/lakeload)
target_include_directories(lakeload_python PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(lakeload_python PRIVATE $<LINK_ONLY:lakeload_commands> Threads::Threads)
target_link_options(lakeload_python PRIVATE -Wl,--exclude-libs,ALL)

# The module finds this copy first. tools/private_library.py says why it needs one.
get_target_property(re2_library re2::re2 LOCATION)
get_target_property(re2_name re2::re2 IMPORTED_SONAME_RELEASE)
set(private_re2 ${CMAKE_CURRENT_SOURCE_DIR}/lakeload/${re2_name})
add_custom_command(OUTPUT ${private_re2}
                   COMMAND Python::Interpreter ${PROJECT_SOURCE_DIR}/tools/private_library.py ${re2_library} ${private_re2}
                   DEPENDS ${PROJECT_SOURCE_DIR}/tools/private_library.py ${re2_library})
target_sources(lakeload_python PRIVATE ${private_re2})
target_link_options(lakeload_python BEFORE PRIVATE "LINKER:-rpath,$ORIGIN")
