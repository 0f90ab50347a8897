# A short run. For a long one, give the program its seconds: mpiexec -n 3 tests/soak/soak 450
strand_test(soak RANKS 3 ARGS 1 PATHS shm shm-tiny tcp ucx mixed NO_HARDWARE ENV STRAND_TIDY_MILLISECONDS=20)
target_sources(test_soak_soak PRIVATE messages.c storage.c freeing.c spawning.c footprint.c)
