lakeload_layer(pipeline USES commands LIBRARIES re2::re2 yaml-cpp::yaml-cpp)
