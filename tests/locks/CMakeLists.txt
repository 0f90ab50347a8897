strand_test(exclusion INTERNAL)
strand_test(cq_ring INTERNAL)
strand_test(enabling INTERNAL)
