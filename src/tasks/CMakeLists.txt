tokenmill_module(tasks tokenmill_engine tokenmill_media)
target_include_directories(tokenmill_tasks SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
