strand_test(topologies RANKS 6 PATHS shm)
strand_test(neighbors RANKS 4 PATHS shm shm-tiny tcp)
strand_test(dims)
