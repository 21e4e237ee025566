# What `./dev package` needs besides: the headers of the oldest Python that the wheel serves, and the tool that packs it.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - wheel
