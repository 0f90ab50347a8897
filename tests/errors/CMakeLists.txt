strand_test(handlers)
strand_test(fatal)
strand_test(every_function ARGS ${PROJECT_SOURCE_DIR}/include/mpi.h ENV MPIEXEC_INITIAL_ERRHANDLER=mpi_errors_return)
