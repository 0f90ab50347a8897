# Operations go on while their process is outside MPI.
foreach(level single multiple)
  strand_test(kinds RANKS 2 SUFFIX ${level} ARGS ${level} PATHS shm tcp NO_HARDWARE TIMEOUT 60)
  strand_test(kinds RANKS 4 SUFFIX ${level}-four ARGS ${level} PATHS shm tcp NO_HARDWARE TIMEOUT 60)
  strand_test(callers RANKS 2 SUFFIX ${level} ARGS ${level} PATHS shm INTERNAL TIMEOUT 60
              ENV STRAND_TIDY_MILLISECONDS=10 STRAND_HELP_MILLISECONDS=1 STRAND_IO_BACKGROUND_BYTES=1K)
endforeach()
strand_test(files RANKS 2 ARGS single PATHS shm tcp NO_HARDWARE TIMEOUT 60)

set(patient STRAND_HELP_MILLISECONDS=1000000000)
strand_test(transfers RANKS 2 ARGS single ENV ${patient} STRAND_COLL_ALLREDUCE=halving)
strand_test(transfers RANKS 2 ARGS multiple SUFFIX multiple PATHS shm ENV ${patient})
strand_test(causes RANKS 2 INTERNAL ARGS single none SUFFIX none PATHS shm ENV ${patient})
strand_test(causes RANKS 2 INTERNAL ARGS single idle SUFFIX idle PATHS shm ENV ${patient})
strand_test(causes RANKS 2 INTERNAL ARGS single overdue SUFFIX overdue PATHS shm)
strand_test(causes RANKS 2 INTERNAL ARGS single traffic SUFFIX traffic PATHS shm)
strand_test(alerts RANKS 3 INTERNAL ARGS single PATHS shm)
strand_test(asleep RANKS 2 PATHS shm tcp NO_HARDWARE)

find_package(OpenMP COMPONENTS C)
if(OpenMP_C_FOUND)
  strand_test(places ENV OMP_PROC_BIND=true OMP_PLACES=threads)
  target_link_libraries(test_progress_places PRIVATE OpenMP::OpenMP_C)
endif()
