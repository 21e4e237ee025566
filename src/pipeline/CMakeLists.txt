lakeload_layer(pipeline USES commands)
