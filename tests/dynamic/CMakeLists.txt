include(../launch/Scripts.cmake)

strand_test(spawn RANKS 2 PATHS shm shm-tiny)
strand_test(spawn SUFFIX alone)
strand_test(spawn RANKS 1 SUFFIX brief PATHS tcp sockets ucx mixed ARGS brief)
strand_test(outliving RANKS 1 PATHS tcp ucx ENV STRAND_NET_TIMEOUT=2)
strand_test(lingering RANKS 1 PATHS tcp ucx)
strand_test(finalizing RANKS 1 PATHS shm tcp ucx)
strand_test(ports RANKS 3 PATHS shm tcp-tiny ucx mixed)

strand_test_program(partner OFF target)
list(APPEND sanitizer_environment ${libfabric_leaks})
strand_script_test(jobs)
