name: tokenmill
channels:
  - conda-forge
dependencies:
  # Tools that building needs. `./dev run` stops reading at "Development".
  - gxx >=15,<16
  - binutils
  - sysroot_linux-64 2.28.*
  - cmake >=3.28
  - ninja
  - patchelf >=0.18
  - python 3.12.*
  - pip
  # Libraries. tools/bundle.py also lists those that are compiled in, for their licences.
  - nlohmann_json >=3.12,<4
  - pcre2-static >=10.45,<11
  - libutf8proc >=2.11,<3
  - flatbuffers >=25,<27
  - xxhash >=0.8,<0.9
  - cli11 >=2.5,<3
  # Later builds need ICU, whose 33 MB would have to go into the archive and the wheel.
  - libcurl >=8,<8.21
  - openssl >=3,<4
  - cpp-httplib >=0.43,<0.44
  - onnxruntime-cpp >=1.20 *_cpu
  - nanobind 2.12.*
  # For the media plug-in.
  - libjpeg-turbo >=3,<4
  - libpng >=1.6.31,<2
  - libwebp-base >=1.3.2,<2
  - libsndfile >=1.2,<2
  - mpg123 >=1.29,<2
  - soxr >=0.1.3,<0.2
  # Development: tests, benchmarks, linters and packages.
  - gtest >=1.17
  - simde >=0.8.2
  - pytorch-cpu >=2.6
  - clang-tools 22.*
  - clang-22
  - shellcheck
  - dotnet-sdk 8.*
  - pkg-config
