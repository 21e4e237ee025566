# liblakeload.so: all the layers, behind the public headers. The program, the Python module and users' C++ link it.
file(CONFIGURE OUTPUT empty.cc CONTENT "// CMake wants a source for each library.\n")
add_library(lakeload_library SHARED ${CMAKE_CURRENT_BINARY_DIR}/empty.cc)
set_target_properties(lakeload_library PROPERTIES OUTPUT_NAME lakeload EXPORT_NAME lakeload
                      LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_compile_features(lakeload_library PUBLIC cxx_std_23)
target_include_directories(lakeload_library INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
list(TRANSFORM LAYERS PREPEND lakeload_ OUTPUT_VARIABLE layers)
target_link_libraries(lakeload_library PRIVATE "$<LINK_ONLY:$<LINK_LIBRARY:WHOLE_ARCHIVE,${layers}>>")
set_target_properties(lakeload_library PROPERTIES LINK_LIBRARY_OVERRIDE "WHOLE_ARCHIVE;${layers}")
target_link_options(lakeload_library PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
                                             LINKER:-Bsymbolic)
