# strand_sweep builds its worker when it runs, with the mpicc of each MPI that it measures.
configure_file(strand_sweep.py ${STRAND_BIN}/strand_sweep COPYONLY)
set(worker worker.c worker.h collectives.c halos.c messages.c one_sided.c polling.c)
set(modules __init__ files libraries measuring options ratios scaling sizes workloads)
list(TRANSFORM modules REPLACE ".+" "sweeping/\\0.py")
foreach(file IN LISTS worker modules)
  configure_file(${file} ${PROJECT_BINARY_DIR}/share/strand/sweep/${file} COPYONLY)
endforeach()
add_custom_target(strand_sweep)
add_dependencies(strand_sweep mpi_abi mpicc mpiexec)
install(PROGRAMS ${STRAND_BIN}/strand_sweep DESTINATION bin)
install(FILES ${worker} DESTINATION share/strand/sweep)
install(FILES ${modules} DESTINATION share/strand/sweep/sweeping)

# Only so that the project's warnings and analysis cover it.
add_library(sweep_worker OBJECT ${worker})
target_include_directories(sweep_worker PRIVATE ${PROJECT_SOURCE_DIR}/include)

# Builds Strand again with one global lock, and sweeps the two builds side by side.
set(global ${PROJECT_BINARY_DIR}/global)
add_custom_target(compare USES_TERMINAL VERBATIM WORKING_DIRECTORY ${PROJECT_BINARY_DIR}
  COMMAND ${CMAKE_COMMAND} -S ${PROJECT_SOURCE_DIR} -B ${global} -G ${CMAKE_GENERATOR} -DSTRAND_GRANULARITY=global
          -DSTRAND_LOCK=${STRAND_LOCK} -DSTRAND_TESTS=OFF -DCMAKE_BUILD_TYPE=${CMAKE_BUILD_TYPE}
          -DCMAKE_C_COMPILER=${CMAKE_C_COMPILER}
  COMMAND ${CMAKE_COMMAND} --build ${global} --target strand_sweep
  COMMAND ${STRAND_BIN}/strand_sweep --quick --repeats 3 --beside global=${global})
add_dependencies(compare strand_sweep)
