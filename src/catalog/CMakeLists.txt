lakeload_layer(catalog USES sql cloud LIBRARIES SQLite3::SQLite3 OpenSSL::Crypto)
