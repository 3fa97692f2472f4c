cmake_minimum_required(VERSION 3.28)
project(tokenmill VERSION 0.1.0 LANGUAGES C CXX)

option(TOKENMILL_TESTS "Build the C++ tests" OFF)
option(TOKENMILL_PYTHON "Build the Python package" ${TOKENMILL_TESTS})
option(TOKENMILL_MEDIA "Build the plug-in that decodes images and audio" ON)
option(TOKENMILL_CUDA "Build the CUDA plug-in, which needs nvcc" OFF)
option(TOKENMILL_WERROR "Treat warnings as errors" OFF)
option(TOKENMILL_BUNDLE "Install copies of the libraries that come from the conda environment" ON)
set(TOKENMILL_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(cmake/settings.cmake)
include(cmake/simdjson.cmake)
include(cmake/xgrammar.cmake)

# In include order: a folder uses only those before it.
foreach(folder src/base src/text src/media src/model src/formats src/backends/cpu src/backends/cuda
               src/backends/ort src/decode src/engine src/tasks src/capi apps examples)
  add_subdirectory(${folder})
endforeach()

include(cmake/install.cmake)

if(TOKENMILL_PYTHON)
  add_subdirectory(bindings/python)
endif()

if(TOKENMILL_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
