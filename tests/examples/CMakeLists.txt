if(NOT TARGET heat)
  return()
endif()

# The example checks its own answer.
foreach(path IN LISTS STRAND_TEST_PATHS)
  add_test(NAME examples.heat.${path} COMMAND ${STRAND_BIN}/mpiexec -n 2 $<TARGET_FILE:heat>)
  set_tests_properties(examples.heat.${path} PROPERTIES TIMEOUT 120 LABELS "examples;${path}" ENVIRONMENT
                       "OMP_NUM_THREADS=3;OMP_WAIT_POLICY=passive;${path_${path}};${sanitizer_environment}")
endforeach()
