if(NOT TARGET deadlock)
  return()
endif()
find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
strand_test_program(crowding FALSE crowding)
add_test(NAME diagnostics.reports
         COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/reports.py ${STRAND_BIN}/mpiexec
                 $<TARGET_FILE:deadlock> $<TARGET_FILE:halo> $<TARGET_FILE:${crowding}>)
set_tests_properties(diagnostics.reports PROPERTIES TIMEOUT 120 LABELS "diagnostics;shm")
