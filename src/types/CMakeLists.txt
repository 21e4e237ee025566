lakeload_layer(types USES base LIBRARIES absl::flat_hash_map Arrow::arrow_shared FastFloat::fast_float ICU::i18n)
# This holds the loops that run for each value.
set_source_files_properties(text/text_column.cc PROPERTIES COMPILE_OPTIONS -O3)
