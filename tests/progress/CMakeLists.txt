# Operations go on while their process is outside MPI.
foreach(level single multiple)
  strand_test(kinds RANKS 2 SUFFIX ${level} ARGS ${level} PATHS shm tcp NO_HARDWARE TIMEOUT 60)
  strand_test(kinds RANKS 4 SUFFIX ${level}-four ARGS ${level} PATHS shm tcp NO_HARDWARE TIMEOUT 60)
  strand_test(callers RANKS 2 SUFFIX ${level} ARGS ${level} PATHS shm TIMEOUT 60)
endforeach()
strand_test(files RANKS 2 ARGS single PATHS shm tcp NO_HARDWARE TIMEOUT 60)
