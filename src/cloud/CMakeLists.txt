lakeload_layer(cloud USES storage
               LIBRARIES aws-cpp-sdk-core aws-cpp-sdk-s3 aws-cpp-sdk-sqs aws-cpp-sdk-sts Azure::azure-storage-blobs
                         Azure::azure-identity google-cloud-cpp::storage)
