include(Scripts.cmake)

strand_test_program(rank OFF target)
strand_test_program(locked OFF target)
strand_test_program(plain OFF target)
strand_test(mapping INTERNAL TIMEOUT 30)
strand_test(peer_room RANKS 2 INTERNAL PATHS shm TIMEOUT 30)
strand_test(cards RANKS 3 INTERNAL PATHS shm TIMEOUT 30)
strand_test(cards RANKS 3 INTERNAL PATHS shm TIMEOUT 30 SUFFIX session ARGS session)
if(PMIX_FOUND)
  target_compile_definitions(test_launch_cards PRIVATE STRAND_HAVE_PMIX=1)
  target_include_directories(test_launch_cards SYSTEM PRIVATE ${PMIX_INCLUDE_DIRS})
endif()
strand_script_test(command_line)
strand_script_test(launch_lines)
strand_script_test(placement)
strand_script_test(endings)
strand_script_test(family)
strand_script_test(streams)
strand_script_test(hosts)

if(STRAND_SANITIZE STREQUAL none)
  strand_script_test(mismatch) # its programs are built with no sanitizer's run time
  strand_script_test(buffers)  # likewise
  strand_test(footprint RANKS 2 SUFFIX pair PATHS shm ARGS Rss)
  strand_test(footprint RANKS 64 SUFFIX many PATHS shm ARGS Pss)
endif()

# The libFuzzer target. Only the build with the address sanitizer makes it unasked, and runs it for a few seconds.
find_program(CLANG clang)
if(NOT CLANG)
  return()
endif()
set(sources tests/launch/fuzz_pmi.c src/launcher/wire.c src/launcher/link.c src/launcher/pmi1.c src/launcher/offers.c
    src/launcher/mapping.c src/launcher/deputy.c src/launcher/abi.c src/launcher/mismatch.c
    src/launcher/pmi_socket.c src/launcher/ancestors.c endpoints/base/enclosure.c
    src/tools/mpiexec/server.c src/tools/mpiexec/plan.c src/tools/mpiexec/common.c locks/lock.c locks/park.c
    endpoints/base/result.c endpoints/base/say.c endpoints/base/memory.c endpoints/base/ulimits.c)
list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/)
add_custom_command(
  OUTPUT fuzz_pmi
  COMMAND ${CLANG} -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all -I${PROJECT_SOURCE_DIR}
          "-D$<JOIN:$<TARGET_PROPERTY:strand_locks,COMPILE_DEFINITIONS>,;-D>" ${sources} -o fuzz_pmi
  COMMAND ${CMAKE_COMMAND} -E copy_directory ${CMAKE_CURRENT_SOURCE_DIR}/pmi_seeds pmi_corpus
  DEPENDS ${sources} mpiexec COMMAND_EXPAND_LISTS VERBATIM)
if(STRAND_SANITIZE STREQUAL address)
  add_custom_target(pmi_fuzzer ALL DEPENDS fuzz_pmi)
  add_test(NAME launch.fuzz_pmi COMMAND ${CMAKE_CURRENT_BINARY_DIR}/fuzz_pmi -max_total_time=3 -seed=1 pmi_corpus)
  set_tests_properties(launch.fuzz_pmi PROPERTIES TIMEOUT 120 LABELS "launch;shm")
else()
  add_custom_target(pmi_fuzzer DEPENDS fuzz_pmi)
endif()
# Compiled with the usual warnings too, which also shows it to clang-tidy.
add_library(fuzz_pmi_checked OBJECT fuzz_pmi.c)
target_link_libraries(fuzz_pmi_checked PRIVATE strand_locks)
