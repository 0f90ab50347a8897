include(../launch/Scripts.cmake)
foreach(program stuck crashing)
  strand_test_program(${program} FALSE target)
  target_compile_options(${target} PRIVATE -g -fno-optimize-sibling-calls -fno-sanitize=undefined)
endforeach()
strand_script_test(hangs ARGS ${STRAND_SANITIZE})

if(NOT TARGET deadlock)
  return()
endif()
strand_test_program(crowding FALSE crowding)
add_test(NAME diagnostics.reports
         COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/reports.py ${STRAND_BIN}/mpiexec
                 $<TARGET_FILE:deadlock> $<TARGET_FILE:halo> $<TARGET_FILE:${crowding}>)
set_tests_properties(diagnostics.reports PROPERTIES TIMEOUT 120 LABELS "diagnostics;shm")
