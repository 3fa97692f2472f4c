# The package tokenmill: importable from the build tree's folder python, and installed as a wheel's
# contents by the component python.
cmake_minimum_required(VERSION 3.28)
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  # Alone, this builds the module for another interpreter, against a library that is already built.
  project(tokenmill_python LANGUAGES CXX)
  set(CMAKE_CXX_STANDARD 20)
  set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
  find_package(tokenmill CONFIG REQUIRED)
  add_library(tokenmill ALIAS tokenmill::tokenmill)
endif()

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module
             OPTIONAL_COMPONENTS Development.SABIModule)
find_package(nanobind 2.12 CONFIG REQUIRED HINTS ${Python_SITEARCH}/nanobind/cmake)

# Our warnings are for our code, and nanobind's own library is compiled in this folder too.
get_directory_property(our_options COMPILE_OPTIONS)
set_directory_properties(PROPERTIES COMPILE_OPTIONS "")

set(package ${PROJECT_BINARY_DIR}/python/tokenmill)
if(TOKENMILL_SANITIZE)
  # So that reports name the module's functions.
  set(as_compiled NOSTRIP NOMINSIZE)
endif()
nanobind_add_module(tokenmill_python STABLE_ABI NB_DOMAIN tokenmill NB_SUPPRESS_WARNINGS
                    PROTECT_STACK ${as_compiled} native/core.cc native/engine.cc
                    native/generation.cc native/media.cc native/transcriber.cc)
set_target_properties(tokenmill_python PROPERTIES OUTPUT_NAME _core
                                                  LIBRARY_OUTPUT_DIRECTORY ${package})
target_compile_options(tokenmill_python PRIVATE ${our_options})
target_link_libraries(tokenmill_python PRIVATE tokenmill)
target_link_options(tokenmill_python PRIVATE LINKER:--exclude-libs,ALL)
if(NOT TOKENMILL_SANITIZE)
  # libgcc stays shared, as the unwinding that ends a daemon thread must be the system's.
  target_link_options(tokenmill_python PRIVATE -static-libstdc++)
endif()

file(GLOB python_files CONFIGURE_DEPENDS tokenmill/*.py tokenmill/*.pyi tokenmill/py.typed)
file(MAKE_DIRECTORY ${package})
foreach(target IN LISTS python_files CMAKE_RUNTIME_OUTPUT_DIRECTORY)
  cmake_path(GET target FILENAME name)
  file(CREATE_LINK ${target} ${package}/${name} SYMBOLIC)
endforeach()

install(FILES ${python_files} DESTINATION tokenmill COMPONENT python EXCLUDE_FROM_ALL)
install(TARGETS tokenmill_python DESTINATION tokenmill COMPONENT python EXCLUDE_FROM_ALL)
