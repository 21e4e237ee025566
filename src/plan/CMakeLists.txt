lakeload_layer(plan USES sql catalog table LIBRARIES re2::re2 OpenSSL::Crypto ZLIB::ZLIB)
