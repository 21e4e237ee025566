# The core library lies in one folder with private copies of all that it needs. The build tree has the layout of an
# installed one, so the tests run what is shipped.
set(BUNDLE_DIR lib/lakeload)
cmake_path(GET Python_EXECUTABLE PARENT_PATH TOOLCHAIN_DIR)
cmake_path(GET TOOLCHAIN_DIR PARENT_PATH TOOLCHAIN_DIR)

# The C++ library looks for the rules of time zones there. Those built into it are older.
foreach(name tzdata.zi leapseconds)
  configure_file(${TOOLCHAIN_DIR}/share/zoneinfo/${name} ${PROJECT_BINARY_DIR}/lib/share/zoneinfo/${name} COPYONLY)
endforeach()

# lakeload_bundle(TARGET RUN_PATH [PLUGIN...]). RUN_PATH leads from the binary to that folder.
function(lakeload_bundle target run_path)
  # A sanitizer has to find the C++ library under its own name.
  if("${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_RELEASE}" MATCHES -fsanitize)
    return()
  endif()
  set(tools ${PROJECT_SOURCE_DIR}/tools)
  target_link_options(${target} BEFORE PRIVATE "LINKER:-rpath,${run_path}" LINKER:--allow-shlib-undefined)
  set_target_properties(${target} PROPERTIES SKIP_BUILD_RPATH ON)
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${tools}/bundle.py ${tools}/elf.py
                                                             ${TOOLCHAIN_DIR}/conda-meta/history)
  add_custom_command(TARGET ${target} POST_BUILD VERBATIM
                     COMMAND Python::Interpreter ${tools}/bundle.py ${TOOLCHAIN_DIR} ${PROJECT_BINARY_DIR}/${BUNDLE_DIR}
                             $<TARGET_FILE:${target}> ${ARGN})
endfunction()
