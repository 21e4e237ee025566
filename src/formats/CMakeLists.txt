lakeload_layer(formats USES storage types
               LIBRARIES absl::flat_hash_map simdjson::simdjson Parquet::parquet_shared LibXml2::LibXml2 LibArchive::LibArchive
                         ${isal_LIBRARY} ${zstd_LIBRARY} ${bz2_LIBRARY} ${lzma_LIBRARY} ${snappy_LIBRARY} ${orc_LIBRARY})
# These hold the loops that run for each value.
set_source_files_properties(json/reader.cc column_tree.cc parquet/shredder.cc parquet/plain_values.cc
                            parquet/encodings.cc PROPERTIES COMPILE_OPTIONS -O3)
