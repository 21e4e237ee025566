add_subdirectory(console)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(lakeload_server STATIC ${sources})
target_include_directories(lakeload_server PUBLIC . ${PROJECT_SOURCE_DIR}/include)
target_include_directories(lakeload_server SYSTEM PRIVATE ${HTTPLIB_INCLUDE_DIR})
target_link_libraries(lakeload_server PRIVATE lakeload_library lakeload_console
                      nlohmann_json::nlohmann_json OpenSSL::SSL Threads::Threads)
# Most of httplib.h is inline code that waits for sockets, and optimizing it fully takes long.
set_source_files_properties(http.cc PROPERTIES COMPILE_OPTIONS -O1)
