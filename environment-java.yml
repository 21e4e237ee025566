# What the tests against Spark and Kafka need. `./dev test` installs it where `java` or `mvn` is not on PATH.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - openjdk=17
  - maven=3.9
