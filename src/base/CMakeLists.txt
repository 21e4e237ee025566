lakeload_layer(base LIBRARIES Threads::Threads ICU::uc simdjson::simdjson hwy::hwy)
# The error type is the one public header that every layer shares.
target_include_directories(lakeload_base PUBLIC ${PROJECT_SOURCE_DIR}/include)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set_source_files_properties(block_hash_avx2.cc PROPERTIES COMPILE_OPTIONS -mavx2)
endif()
