add_executable(server server.c)
target_link_libraries(server PRIVATE mpi_abi Threads::Threads)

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

# `detach` is of OpenMP 5.0, which compilers have in part while they report an older version.
include(CheckCSourceCompiles)
set(CMAKE_REQUIRED_LIBRARIES OpenMP::OpenMP_C)
check_c_source_compiles("#include <omp.h>
                         int main(void) { omp_fulfill_event((omp_event_handle_t)0); }" STRAND_OPENMP_DETACH)
unset(CMAKE_REQUIRED_LIBRARIES)
if(STRAND_OPENMP_DETACH)
  add_executable(tasks tasks.c)
  target_link_libraries(tasks PRIVATE mpi_abi OpenMP::OpenMP_C m)
endif()

if(STRAND_HAS_FORTRAN)
  find_package(OpenMP COMPONENTS Fortran)
endif()
if(OpenMP_Fortran_FOUND)
  add_executable(heat heat.f90)
  target_link_libraries(heat PRIVATE mpifort_abi OpenMP::OpenMP_Fortran)
endif()
