# The servers that tests start on loopback. ./dev installs them in the user's cache folder.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - minio-server=2025.01.20
  - postgresql=18
  - mysql-server=9.6
  - openssh=10
