lakeload_layer(kafka USES types LIBRARIES ${rdkafka_LIBRARY} OpenSSL::Crypto nlohmann_json::nlohmann_json)
