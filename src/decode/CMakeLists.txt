tokenmill_module(decode tokenmill_model tokenmill_text)
target_compile_options(tokenmill_decode PRIVATE ${TOKENMILL_VECTORISE})
target_link_libraries(tokenmill_decode PRIVATE xgrammar xgrammar_reading xgrammar_matching)
# For work_limit.cc.
target_link_options(tokenmill_decode INTERFACE LINKER:--wrap=_Znwm)
