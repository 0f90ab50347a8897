find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

strand_test(queries RANKS 1 PATHS shm)
strand_test(truth RANKS 2 PATHS shm tcp TIMEOUT 30)

include(Mpich.cmake)

# commands.py builds this itself. Here it gets the usual warnings, and a command for clang-tidy.
add_library(test_abi_hello OBJECT hello.c)
target_link_libraries(test_abi_hello PRIVATE mpi_abi)

set(scripts commands)
if(STRAND_SANITIZE STREQUAL none AND STRAND_HAS_FORTRAN STREQUAL STRAND_TESTS_FORTRAN) # else some programs are left out
  list(APPEND scripts coverage)
endif()
foreach(script IN LISTS scripts)
  add_test(NAME abi.${script}.shm
           COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/${script}.py ${PROJECT_BINARY_DIR})
  set_tests_properties(abi.${script}.shm PROPERTIES TIMEOUT 240 LABELS "abi;shm")
endforeach()
