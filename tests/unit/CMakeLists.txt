find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

# Tests spend their time in the library, so optimising them only slows the build.
add_compile_options(-O0)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cc)
add_library(lakeload_test_support STATIC ${support_sources})
target_include_directories(lakeload_test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(lakeload_test_support PUBLIC lakeload_storage lakeload_types GTest::gtest_main rapidcheck)
set_source_files_properties(support/corpus.cc PROPERTIES
                            COMPILE_DEFINITIONS LAKELOAD_CORPUS="${PROJECT_SOURCE_DIR}/../shared/corpus")

# Each folder is named after the layer that it tests, and becomes one program.
file(GLOB layers CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *)
foreach(layer ${layers})
  file(GLOB sources CONFIGURE_DEPENDS ${layer}/*.cc)
  if(TARGET lakeload_${layer} AND sources)
    add_executable(${layer}_test ${sources})
    target_link_libraries(${layer}_test PRIVATE lakeload_${layer} lakeload_test_support)
    if(layer MATCHES "delta|ledger")
      # They commit through a transaction.
      target_link_libraries(${layer}_test PRIVATE lakeload_table)
    endif()
    add_test(NAME ${layer} COMMAND ${layer}_test)
    set_tests_properties(${layer} PROPERTIES ENVIRONMENT "RC_PARAMS=seed=20270101")
  endif()
endforeach()
