lakeload_layer(base LIBRARIES Threads::Threads ICU::uc simdjson::simdjson hwy::hwy)
# The error type is the one public header that every layer shares.
target_include_directories(lakeload_base PUBLIC ${PROJECT_SOURCE_DIR}/include)
