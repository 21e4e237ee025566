# `cmake --install` leaves a tree that uses the toolchain's libraries. tools/package.py then adds copies of those.
# The component `runtime` is what the archive and the wheel share. python/ adds the component `python`.
include(CMakePackageConfigHelpers)

# The build tree has the same layout and search paths. Paths that CMake changes on installing would have an empty
# entry until then, which makes the loader search the working folder.
set_target_properties(lakeload lakeload_library PROPERTIES BUILD_WITH_INSTALL_RPATH ON)
set_target_properties(lakeload PROPERTIES INSTALL_RPATH $ORIGIN/../lib/lakeload)
cmake_path(GET mariadb_LIBRARY PARENT_PATH mariadb_dir)
target_link_options(lakeload_library INTERFACE $<BUILD_INTERFACE:LINKER:-rpath-link,${mariadb_dir}>)
set_target_properties(lakeload_library PROPERTIES INSTALL_RPATH "${RE2_DIR};${mariadb_dir};$ORIGIN"
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/lakeload)

install(TARGETS lakeload COMPONENT runtime)
install(TARGETS lakeload_library EXPORT lakeload LIBRARY DESTINATION lib/lakeload COMPONENT runtime
        INCLUDES DESTINATION include)
foreach(plugin ${PLUGINS})
  cmake_path(GET plugin FILENAME name)
  file(REAL_PATH ${plugin} plugin)
  install(FILES ${plugin} DESTINATION lib/lakeload RENAME ${name} COMPONENT runtime)
endforeach()

write_basic_package_version_file(lakeloadConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(DIRECTORY include/lakeload DESTINATION include COMPONENT development)
install(EXPORT lakeload FILE lakeloadConfig.cmake NAMESPACE lakeload:: DESTINATION lib/cmake/lakeload
        COMPONENT development)
install(FILES ${PROJECT_BINARY_DIR}/lakeloadConfigVersion.cmake DESTINATION lib/cmake/lakeload COMPONENT development)
