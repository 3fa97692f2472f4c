# Random models and the plain reference, against which each backend is tested.
add_library(tokenmill_reference STATIC trials.cc random_weights.cc reference.cc)
target_include_directories(tokenmill_reference PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(tokenmill_reference PUBLIC tokenmill_model)
