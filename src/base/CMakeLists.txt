find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)
tokenmill_module(base nlohmann_json::nlohmann_json Threads::Threads ${CMAKE_DL_LIBS})
target_compile_options(tokenmill_base PRIVATE ${TOKENMILL_VECTORISE})
