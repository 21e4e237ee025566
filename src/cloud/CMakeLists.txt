lakeload_layer(cloud USES storage
               LIBRARIES aws-cpp-sdk-core aws-cpp-sdk-s3 aws-cpp-sdk-sqs aws-cpp-sdk-sts Azure::azure-storage-blobs
                         Azure::azure-identity google-cloud-cpp::storage google-cloud-cpp::oauth2 CURL::libcurl
                         ${ssh2_LIBRARY})
# azure_queue.cc uses the private API of these two. Check that file before you allow another version.
find_package(azure-core-cpp 1.16...<1.17 REQUIRED)
find_package(azure-storage-common-cpp 12.13...<12.14 REQUIRED)
