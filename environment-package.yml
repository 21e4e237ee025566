# What `./dev package` needs besides: the headers of the oldest Python that the wheel serves, and the tools that pack it.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - wheel
  - patchelf=0.19
