strand_test(fatal)
