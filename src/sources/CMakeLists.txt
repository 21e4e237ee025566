lakeload_layer(sources USES flow
               LIBRARIES absl::flat_hash_set ${rdkafka_LIBRARY} ${pq_LIBRARY} ${mariadb_LIBRARY}
                         AdbcDriverManager::adbc_driver_manager_shared)
set_source_files_properties(files/executors/shipment.cc PROPERTIES
                            COMPILE_DEFINITIONS LAKELOAD_VERSION="${PROJECT_VERSION}")
