strand_test(handlers)
strand_test(fatal)
strand_test(every_function ARGS ${PROJECT_SOURCE_DIR}/include/mpi.h ENV MPIEXEC_INITIAL_ERRHANDLER=mpi_errors_return)
strand_test(no_memory RANKS 3 PATHS shm shm-tiny tcp-tiny INTERNAL)
