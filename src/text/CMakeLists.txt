find_package(simdjson REQUIRED)
find_package(PCRE2 CONFIG REQUIRED COMPONENTS 8BIT)
find_package(utf8proc REQUIRED)
tokenmill_module(text tokenmill_base simdjson::simdjson PCRE2::8BIT utf8proc::utf8proc)
