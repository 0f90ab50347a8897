# Completion callbacks: include/mpi-ext.h.
strand_test(rules)
strand_test(races TIMEOUT 60)
foreach(level single multiple)
  strand_test(kinds RANKS 2 PATHS shm shm-tiny tcp ARGS ${level} SUFFIX ${level})
  strand_test(where RANKS 2 PATHS shm tcp ARGS ${level} SUFFIX ${level})
  strand_test(descriptor RANKS 2 PATHS shm tcp ARGS ${level} SUFFIX ${level})
endforeach()

strand_test(seeded RANKS 2 PATHS shm shm-tiny tcp tcp-tiny TIMEOUT 60)
# As a user's program under ThreadSanitizer, on the ordinary library. tests/checkers finds out whether that runs.
if(STRAND_RUNS_thread_sanitizer AND STRAND_SANITIZE STREQUAL none)
  add_executable(test_continue_seeded_checked seeded.c)
  target_include_directories(test_continue_seeded_checked PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_options(test_continue_seeded_checked PRIVATE -fsanitize=thread -g)
  target_link_options(test_continue_seeded_checked PRIVATE -fsanitize=thread)
  target_link_libraries(test_continue_seeded_checked PRIVATE mpi_abi Threads::Threads)
  strand_test(seeded_checked RANKS 2 PATHS shm ARGS 3 TIMEOUT 60)
endif()
