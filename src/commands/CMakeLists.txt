lakeload_layer(commands USES sources)
target_compile_definitions(lakeload_commands PRIVATE LAKELOAD_VERSION="${PROJECT_VERSION}")
