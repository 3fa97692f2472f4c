tokenmill_test(base tokenmill_base)
