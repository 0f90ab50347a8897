strand_test(info ARGS first second)
strand_test(order)
