# These check programs that use an ordinary build of the library, so a sanitizer's build has none of them.
if(NOT STRAND_SANITIZE STREQUAL none OR CMAKE_CROSSCOMPILING)
  return()
endif()

include(CheckCSourceRuns)
function(sanitized_test program sanitizer)
  set(CMAKE_REQUIRED_FLAGS -fsanitize=${sanitizer})
  check_c_source_runs("int main(void) { return 0; }" STRAND_RUNS_${sanitizer}_sanitizer)
  if(STRAND_RUNS_${sanitizer}_sanitizer)
    strand_test(${program} TIMEOUT 60 NO_HARDWARE ${ARGN})
    target_compile_options(test_checkers_${program} PRIVATE -fsanitize=${sanitizer} -g)
    target_link_options(test_checkers_${program} PRIVATE -fsanitize=${sanitizer})
  endif()
endfunction()

sanitized_test(orders thread RANKS 2 PATHS shm tcp sockets)
sanitized_test(orders thread SUFFIX abort ARGS abort)
sanitized_test(races thread RANKS 2 PATHS shm ENV TSAN_OPTIONS=halt_on_error=0)
# The first is bound lazily, and this one before the library's constructor runs.
if(TARGET test_checkers_races)
  target_link_options(test_checkers_races PRIVATE LINKER:-z,now,-z,relro)
endif()

find_program(VALGRIND valgrind)
if(VALGRIND AND STRAND_HAS_MEMCHECK)
  strand_test(memcheck RANKS 2 PATHS shm tcp NO_HARDWARE VIA ${VALGRIND} -q --leak-check=full --error-exitcode=1
              --suppressions=${CMAKE_CURRENT_SOURCE_DIR}/libfabric.supp)
  strand_test(memcheck RANKS 2 PATHS shm SUFFIX overflow ARGS overflow VIA ${VALGRIND} -q)
endif()
