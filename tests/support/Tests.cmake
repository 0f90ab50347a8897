# How tests are declared. A test is named CHAPTER.PROGRAM[.SUFFIX].PATH, and labelled with its chapter and path.

set(STRAND_TEST_PATHS "shm;shm-tiny;tcp;tcp-tiny;sockets;cxi;efa;verbs;opx;psm3" CACHE STRING
    "Test paths: any of shm, shm-tiny, tcp, tcp-tiny, sockets, sockets-tiny, ucx, mixed, ofi, cxi, efa, verbs, opx, psm3")

# The tiny paths shrink every threshold, so that small messages take the rare routes and tags keep moving.
set(tiny STRAND_EAGER_BYTES=64 STRAND_FRAGMENT_BYTES=1000 STRAND_SLEEP_MICROSECONDS=20 STRAND_ENDPOINTS=3
    STRAND_STREAK=3)
set(path_shm "")
set(path_shm-tiny ${tiny} STRAND_SINGLE_COPY=off)
include(${CMAKE_CURRENT_LIST_DIR}/NetworkPaths.cmake)

# Builds PROGRAM.c of the current folder, once. With `internal` it may use the library's insides.
function(strand_test_program program internal result)
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME chapter)
  set(target test_${chapter}_${program})
  set(${result} ${target} PARENT_SCOPE)
  if(TARGET ${target})
    return()
  endif()
  add_executable(${target} ${program}.c)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${program} LINK_DEPENDS_NO_SHARED ON)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${target} PRIVATE $<IF:$<BOOL:${internal}>,strand_exposed,mpi_abi> Threads::Threads m)
endfunction()

# strand_test(PROGRAM [RANKS n] [PATHS path...] [ENV NAME=value...] [ARGS ...] [SUFFIX word]
#             [VIA command...] [TIMEOUT seconds] [INTERNAL] [HEAVY] [NO_HARDWARE])
#
# Runs under mpiexec on each of STRAND_TEST_PATHS, or on those of them in PATHS. Without RANKS it runs once,
# with no launcher. HEAVY marks tests that need gigabytes or many seconds; sanitizer builds leave them out.
# PATHS with tcp brings ofi too, and with both shm and tcp the stand-in's paths. NO_HARDWARE keeps a test off
# those, for a bound on memory or processor time that their providers' pools and polling would break.
# Exit status 77 means skipped.
function(strand_test program)
  cmake_parse_arguments(PARSE_ARGV 1 test "INTERNAL;HEAVY;NO_HARDWARE" "RANKS;SUFFIX;TIMEOUT" "PATHS;ENV;ARGS;VIA")
  if(test_HEAVY AND NOT STRAND_SANITIZE STREQUAL none)
    return()
  endif()
  strand_test_program(${program} ${test_INTERNAL} target)
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME chapter)
  string(JOIN . name ${chapter} ${program} ${test_SUFFIX})
  if(NOT test_TIMEOUT)
    set(test_TIMEOUT 120)
  endif()
  if(tcp IN_LIST test_PATHS AND NOT test_NO_HARDWARE)
    list(APPEND test_PATHS ofi)
    if(shm IN_LIST test_PATHS)
      list(APPEND test_PATHS ${standin_profiles})
    endif()
  endif()
  set(paths shm)
  set(launcher "")
  if(test_RANKS)
    set(paths ${STRAND_TEST_PATHS})
    set(launcher ${CMAKE_CROSSCOMPILING_EMULATOR} ${STRAND_BIN}/mpiexec -n ${test_RANKS})
  endif()
  foreach(path IN LISTS paths)
    if(NOT path IN_LIST STRAND_TEST_PATHS OR (test_PATHS AND NOT path IN_LIST test_PATHS))
      continue()
    endif()
    if(path IN_LIST standin_profiles)
      add_dependencies(${target} fabric_standin)
    endif()
    add_test(NAME ${name}.${path}
             COMMAND ${launcher} ${test_VIA} ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:${target}> ${test_ARGS})
    set(environment ${path_${path}} ${sanitizer_environment} ${test_ENV})
    set_tests_properties(${name}.${path} PROPERTIES TIMEOUT ${test_TIMEOUT} SKIP_RETURN_CODE 77
                         LABELS "${chapter};${path}" ENVIRONMENT "${environment}")
  endforeach()
endfunction()

set(sanitizer_environment TSAN_OPTIONS=halt_on_error=1 UBSAN_OPTIONS=print_stacktrace=1)
