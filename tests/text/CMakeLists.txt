tokenmill_test(text tokenmill_text)
