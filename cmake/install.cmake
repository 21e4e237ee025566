# The component `runtime` is what the archive and the wheel share. python/ adds the component `python`.
include(CMakePackageConfigHelpers)

install(TARGETS lakeload COMPONENT runtime)
install(TARGETS lakeload_library EXPORT lakeload LIBRARY DESTINATION ${BUNDLE_DIR} COMPONENT runtime
        INCLUDES DESTINATION include)
install(DIRECTORY ${PROJECT_BINARY_DIR}/${BUNDLE_DIR}/ DESTINATION ${BUNDLE_DIR} COMPONENT runtime
        FILES_MATCHING PATTERN ll_*)
install(DIRECTORY ${PROJECT_BINARY_DIR}/lib/share DESTINATION lib COMPONENT runtime)
install(CODE "execute_process(COMMAND \"${Python_EXECUTABLE}\" \"${PROJECT_SOURCE_DIR}/tools/licenses.py\"
                                      \"${TOOLCHAIN_DIR}\" \"${PLUGIN_DIR}/wheels\" \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}\"
                              COMMAND_ERROR_IS_FATAL ANY)"
        COMPONENT runtime)

write_basic_package_version_file(lakeloadConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(DIRECTORY include/lakeload DESTINATION include COMPONENT development)
install(EXPORT lakeload FILE lakeloadConfig.cmake NAMESPACE lakeload:: DESTINATION lib/cmake/lakeload
        COMPONENT development)
install(FILES ${PROJECT_BINARY_DIR}/lakeloadConfigVersion.cmake DESTINATION lib/cmake/lakeload COMPONENT development)
