lakeload_layer(query USES plan LIBRARIES ${CMAKE_DL_LIBS})
target_include_directories(lakeload_query SYSTEM PRIVATE ${DUCKDB_INCLUDE_DIR})
target_link_options(lakeload_query INTERFACE "$<BUILD_INTERFACE:LINKER:-rpath,${PLUGIN_DIR}>")
