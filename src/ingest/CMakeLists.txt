lakeload_layer(ingest USES query cloud)
