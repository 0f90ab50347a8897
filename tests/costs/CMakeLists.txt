find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

add_test(NAME costs.table.shm
         COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/table.py ${STRAND_BIN}/mpiexec $<TARGET_FILE:costs>)
set_tests_properties(costs.table.shm PROPERTIES TIMEOUT 240 LABELS "costs;shm" ENVIRONMENT "${sanitizer_environment}")
