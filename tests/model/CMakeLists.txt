tokenmill_test(model tokenmill_model)
