strand_test(info ARGS first second)
