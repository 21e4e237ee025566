lakeload_layer(cloud USES storage LIBRARIES aws-cpp-sdk-core aws-cpp-sdk-s3 Azure::azure-storage-blobs Azure::azure-identity
               google-cloud-cpp::storage)
