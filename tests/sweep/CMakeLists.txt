find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

add_test(NAME sweep.command.shm
         COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/command.py ${PROJECT_BINARY_DIR})
set_tests_properties(sweep.command.shm PROPERTIES TIMEOUT 240 LABELS "sweep;shm" ENVIRONMENT "${sanitizer_environment}")

add_library(test_sweep_corrupt MODULE corrupt.c)
target_link_libraries(test_sweep_corrupt PRIVATE mpi_abi)
set_target_properties(test_sweep_corrupt PROPERTIES OUTPUT_NAME corrupt LINK_DEPENDS_NO_SHARED ON
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
