strand_test(buffered RANKS 2)
strand_test(partitioned RANKS 2)
strand_test(generalized)
