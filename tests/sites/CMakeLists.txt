# What sites do to a job: containers, process states, resource limits and control groups.
include(../launch/Scripts.cmake)

strand_test(denied_windows RANKS 2 INTERNAL PATHS shm TIMEOUT 60)
strand_test(door INTERNAL TIMEOUT 60)
strand_test(first_touch RANKS 3 PATHS shm TIMEOUT 60)
strand_test_program(workout OFF target)
strand_test_program(surroundings ON target)

# The sanitizers need /proc, the right to trace their own process, threads, and terabytes of address space.
if(STRAND_SANITIZE STREQUAL none)
  strand_script_test(isolation)
  strand_script_test(ulimits)
endif()
strand_script_test(processors)
