find_package(simdjson REQUIRED)
tokenmill_module(formats tokenmill_model simdjson::simdjson)
