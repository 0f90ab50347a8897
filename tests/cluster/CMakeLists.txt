# Each script is skipped, with a message, where its launcher is missing or namespaces may not be made.
include(../launch/Scripts.cmake)

set(STRAND_HYDRA mpiexec.hydra CACHE STRING "MPICH's launcher, for tests: a path, or a name on PATH")
set(STRAND_PRTERUN prterun CACHE STRING "PRRTE's launcher, for tests: a path, or a name on PATH")
set(STRAND_PSM3 "" CACHE PATH "A folder with libpsm3-fi.so and its libfabric.so.1, for tests")

list(APPEND sanitizer_environment LSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/leaks.txt:print_suppressions=0)

strand_test_program(threads OFF target)
strand_script_test(containers PATH tcp)
strand_script_test(hydra PATH tcp ARGS ${STRAND_HYDRA})
if(PMIX_FOUND)
  strand_script_test(prterun ARGS ${STRAND_PRTERUN})
endif()
strand_script_test(slurm PATH tcp)

strand_test_program(listening ON target)
strand_script_test(interfaces PATH tcp)
if(STRAND_SANITIZE STREQUAL none)
  strand_script_test(explaining PATH tcp ARGS ${STRAND_HYDRA})
  strand_test_program(crossing ON target)
  strand_test_program(lateness OFF target)
  strand_script_test(psm3 PATH tcp ARGS "${STRAND_PSM3}")
endif()
if(STRAND_UCX AND STRAND_SANITIZE STREQUAL none)
  strand_script_test(ucx PATH tcp)
endif()
