lakeload_layer(delta USES formats LIBRARIES nlohmann_json::nlohmann_json roaring::roaring ZLIB::ZLIB)
