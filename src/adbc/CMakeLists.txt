lakeload_layer(adbc USES catalog formats LIBRARIES AdbcDriverManager::adbc_driver_manager_shared ${CMAKE_DL_LIBS})
target_link_options(lakeload_adbc INTERFACE "$<BUILD_INTERFACE:LINKER:-rpath,${PLUGIN_DIR}>")
