tokenmill_module(engine tokenmill_cpu tokenmill_cuda tokenmill_ort tokenmill_decode tokenmill_formats tokenmill_text)
set_property(SOURCE identity.cc PROPERTY COMPILE_DEFINITIONS TOKENMILL_VERSION="${PROJECT_VERSION}")
