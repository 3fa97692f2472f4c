name: tokenmill
channels:
  - conda-forge
dependencies:
  # What building and running need. `./dev run` stops reading at "Development".
  - gxx >=15,<16
  - sysroot_linux-64 2.28.*
  - cmake >=3.28
  - ninja
  - nlohmann_json >=3.12,<4
  - simdjson >=4,<5
  - flatbuffers >=25,<27
  - pcre2 >=10.45,<11
  - libutf8proc >=2.11,<3
  - cli11 >=2.5,<3
  - libcurl >=8,<9
  - openssl >=3,<4
  - onnxruntime-cpp >=1.20 *_cpu
  - python 3.12.*
  - pip
  # Development: tests, benchmarks and linters.
  - gtest >=1.17
  - simde >=0.8.2
  - pytorch-cpu >=2.6
  - clang-tools 22.*
  - clang-22
  - shellcheck
  - dotnet-sdk 8.*
