# Only the header is needed here. The library is loaded at run time.
find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_c_api.h
          PATH_SUFFIXES onnxruntime onnxruntime/core/session REQUIRED)
tokenmill_module(ort tokenmill_formats)
target_include_directories(tokenmill_ort SYSTEM PUBLIC ${ONNXRUNTIME_INCLUDE_DIR})

# If Python has the onnxruntime wheel, a link beside our library lets it find that one.
set(Python_FIND_VIRTUALENV STANDARD)
find_package(Python QUIET COMPONENTS Interpreter)
file(GLOB wheel_library CONFIGURE_DEPENDS ${Python_SITEARCH}/onnxruntime/capi/libonnxruntime.so.*)
if(wheel_library)
  file(MAKE_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
  file(CREATE_LINK ${wheel_library} ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libonnxruntime.so SYMBOLIC)
endif()
