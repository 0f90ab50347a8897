find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

strand_test(queries RANKS 1 PATHS shm)

# A program of MPICH's ABI, which finds its library only through mpiexec.
add_executable(test_abi_mpich mpich.c)
target_include_directories(test_abi_mpich PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(test_abi_mpich PRIVATE mpich_abi)
set_target_properties(test_abi_mpich PROPERTIES OUTPUT_NAME mpich SKIP_BUILD_RPATH ON)
add_test(NAME abi.mpich.shm COMMAND ${STRAND_BIN}/mpiexec --abi mpich -n 2 $<TARGET_FILE:test_abi_mpich>)
# mpiexec preloads the library, ahead of where AddressSanitizer expects its own.
set_tests_properties(abi.mpich.shm PROPERTIES TIMEOUT 60 LABELS "abi;shm"
                     ENVIRONMENT "${sanitizer_environment};ASAN_OPTIONS=verify_asan_link_order=0")

# commands.py builds this itself. Here it gets the usual warnings, and a command for clang-tidy.
add_library(test_abi_hello OBJECT hello.c)
target_link_libraries(test_abi_hello PRIVATE mpi_abi)

set(scripts commands)
if(STRAND_SANITIZE STREQUAL none) # the others leave out some test programs
  list(APPEND scripts coverage)
endif()
foreach(script IN LISTS scripts)
  add_test(NAME abi.${script}.shm
           COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/${script}.py ${PROJECT_BINARY_DIR})
  set_tests_properties(abi.${script}.shm PROPERTIES TIMEOUT 240 LABELS "abi;shm")
endforeach()
