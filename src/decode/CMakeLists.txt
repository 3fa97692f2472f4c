tokenmill_module(decode tokenmill_model)
target_compile_options(tokenmill_decode PRIVATE ${TOKENMILL_VECTORISE})
