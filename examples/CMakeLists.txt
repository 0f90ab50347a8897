# ThreadSanitizer cannot see the ordering that OpenMP's runtime gives.
find_package(OpenMP COMPONENTS C)
if(NOT OpenMP_C_FOUND OR STRAND_SANITIZE STREQUAL thread)
  return()
endif()
foreach(example halo deadlock)
  add_executable(${example} ${example}.c)
  target_link_libraries(${example} PRIVATE mpi_abi OpenMP::OpenMP_C m)
endforeach()
target_compile_options(deadlock PRIVATE -g) # for the source lines in its hang report

if(STRAND_HAS_FORTRAN)
  find_package(OpenMP COMPONENTS Fortran)
endif()
if(OpenMP_Fortran_FOUND)
  add_executable(heat heat.f90)
  target_link_libraries(heat PRIVATE mpifort_abi OpenMP::OpenMP_Fortran)
endif()
