# A short run. For a long one, give the program its seconds: mpiexec -n 3 tests/soak/soak 450
strand_test(soak RANKS 3 ARGS 1 PATHS shm shm-tiny tcp ucx mixed)
