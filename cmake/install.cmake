# The installed tree, which docs/packages.md describes. Each package takes some of its components.

install(TARGETS tokenmill EXPORT tokenmill
        LIBRARY DESTINATION lib COMPONENT library
        INCLUDES DESTINATION include)
foreach(plugin tokenmill_media_plugin tokenmill_cuda_plugin)
  if(TARGET ${plugin})
    install(TARGETS ${plugin} LIBRARY DESTINATION lib COMPONENT library)
  endif()
endforeach()
install(FILES LICENSE DESTINATION share/licenses/tokenmill COMPONENT library)

set_property(TARGET tokenmill_cli PROPERTY INSTALL_RPATH $ORIGIN/../lib)
install(TARGETS tokenmill_cli RUNTIME DESTINATION bin COMPONENT command)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(tokenmill-config-version.cmake COMPATIBILITY SameMinorVersion)
configure_file(cmake/tokenmill.pc.in tokenmill.pc @ONLY)
# With this, the build folder is a CMake package too.
export(EXPORT tokenmill NAMESPACE tokenmill:: FILE tokenmill-config.cmake)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME development)
install(DIRECTORY include/ DESTINATION include)
install(FILES ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libonnxruntime-genai.so DESTINATION lib)
install(EXPORT tokenmill NAMESPACE tokenmill:: FILE tokenmill-config.cmake
        DESTINATION lib/cmake/tokenmill)
install(FILES ${PROJECT_BINARY_DIR}/tokenmill-config-version.cmake DESTINATION lib/cmake/tokenmill)
install(FILES ${PROJECT_BINARY_DIR}/tokenmill.pc DESTINATION lib/pkgconfig)

if(TOKENMILL_BUNDLE)
  set(Python_FIND_VIRTUALENV STANDARD)
  find_package(Python QUIET COMPONENTS Interpreter)
  foreach(component library command onnxruntime)
    install(CODE "execute_process(
      COMMAND \"${Python_EXECUTABLE}\" \"${PROJECT_SOURCE_DIR}/tools/bundle.py\" ${component}
              \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}\"
      COMMAND_ERROR_IS_FATAL ANY)" COMPONENT ${component})
  endforeach()
endif()
