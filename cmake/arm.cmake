# Cross-compiles for 64-bit Arm, with the tools that `./dev test-arm` installs.
cmake_path(SET tools NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../.cache/arm)

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER ${tools}/bin/aarch64-conda-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER ${tools}/bin/aarch64-conda-linux-gnu-g++)
set(CMAKE_EXE_LINKER_FLAGS_INIT "-static-libstdc++ -static-libgcc")
set(CMAKE_CROSSCOMPILING_EMULATOR ${tools}/usr/bin/qemu-aarch64-static
                                  -L ${tools}/aarch64-conda-linux-gnu/sysroot)
# Every other package is the host's, so only targets that need just their headers will link.
set(GTest_DIR ${tools}/googletest/lib/cmake/GTest)
