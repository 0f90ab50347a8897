# example_test(EXAMPLE RANKS THREADS PATH...). The examples check their own answers.
function(example_test example ranks threads)
  foreach(path IN LISTS ARGN)
    if(TARGET ${example} AND path IN_LIST STRAND_TEST_PATHS)
      set(name examples.${example}.${ranks}x${threads}.${path})
      add_test(NAME ${name} COMMAND ${CMAKE_CROSSCOMPILING_EMULATOR} ${STRAND_BIN}/mpiexec -n ${ranks}
                                    ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:${example}>)
      set_tests_properties(${name} PROPERTIES TIMEOUT 120 LABELS "examples;${path}" ENVIRONMENT
                           "OMP_NUM_THREADS=${threads};OMP_WAIT_POLICY=passive;${path_${path}};${sanitizer_environment}")
    endif()
  endforeach()
endfunction()

example_test(heat 2 3 ${STRAND_TEST_PATHS})

example_test(tasks 1 2 shm)
example_test(tasks 2 1 shm tcp)
example_test(tasks 3 4 shm-tiny tcp)
example_test(tasks 4 2 shm)

example_test(server 1 1 shm)
example_test(server 2 1 shm tcp)
example_test(server 3 1 tcp)
example_test(server 4 1 shm)
