# The linters and libFuzzer. Clang cannot share an environment with the compiler of environment.yml.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clang=22
  - clang-tools=22
  - clangxx=22
  - compiler-rt=22
  - ruff=0.16
  - mypy=2.3
  - biome=2.4
