lakeload_layer(ingest USES query cloud LIBRARIES absl::flat_hash_set)
set_source_files_properties(shipment.cc PROPERTIES COMPILE_DEFINITIONS LAKELOAD_VERSION="${PROJECT_VERSION}")
