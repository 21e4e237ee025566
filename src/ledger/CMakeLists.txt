lakeload_layer(ledger USES delta LIBRARIES absl::flat_hash_map)
