lakeload_layer(flow USES query)
