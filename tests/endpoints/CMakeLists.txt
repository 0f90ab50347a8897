strand_test(spread RANKS 2 INTERNAL PATHS shm tcp ucx)
strand_test(flow RANKS 2 INTERNAL PATHS shm shm-tiny tcp ucx mixed ENV STRAND_UNEXPECTED_BYTES=64K)
strand_test(idle RANKS 2 PATHS shm tcp ucx)
strand_test(parking RANKS 12 PATHS shm shm-tiny)
