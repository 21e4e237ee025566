file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(lakeload ${sources})
set_target_properties(lakeload PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# Linking without the layers' include folders keeps the program to the public headers.
target_include_directories(lakeload PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(lakeload PRIVATE $<LINK_ONLY:lakeload_commands> lakeload_server CLI11::CLI11 ICU::uc ${EDIT_LIBRARY} Threads::Threads)
