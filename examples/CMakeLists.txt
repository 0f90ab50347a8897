# ThreadSanitizer cannot see the ordering that OpenMP's runtime gives.
find_package(OpenMP COMPONENTS C)
if(NOT OpenMP_C_FOUND OR STRAND_SANITIZE STREQUAL thread)
  return()
endif()
foreach(example halo deadlock)
  add_executable(${example} ${example}.c)
  target_link_libraries(${example} PRIVATE mpi_abi OpenMP::OpenMP_C m)
endforeach()
