lakeload_layer(table USES ledger)
