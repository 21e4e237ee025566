lakeload_layer(pipeline USES commands LIBRARIES yaml-cpp::yaml-cpp)
