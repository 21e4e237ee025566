lakeload_layer(plan USES sql catalog table ledger kafka adbc LIBRARIES re2::re2 OpenSSL::Crypto ZLIB::ZLIB)
