# Completion callbacks: include/mpi-ext.h.
strand_test(rules)
strand_test(races TIMEOUT 60)
foreach(level single multiple)
  strand_test(kinds RANKS 2 PATHS shm shm-tiny tcp ARGS ${level} SUFFIX ${level})
  strand_test(where RANKS 2 PATHS shm tcp ARGS ${level} SUFFIX ${level})
  strand_test(descriptor RANKS 2 PATHS shm tcp ARGS ${level} SUFFIX ${level})
endforeach()
strand_test(seeded RANKS 2 TIMEOUT 60)
