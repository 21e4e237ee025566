lakeload_layer(commands USES ingest cloud)
target_compile_definitions(lakeload_commands PRIVATE LAKELOAD_VERSION="${PROJECT_VERSION}")
