# Programs of MPICH's ABI, which find Strand only through mpiexec.
include_directories(${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_BINARY_DIR})

# mpich_test(NAME RANKS [ENV variable...] COMMAND word...): the words follow mpiexec's options.
function(mpich_test name ranks)
  cmake_parse_arguments(test "" "" "ENV;COMMAND" ${ARGN})
  add_test(NAME abi.${name}.shm COMMAND ${STRAND_BIN}/mpiexec --abi mpich -n ${ranks} ${test_COMMAND})
  # mpiexec preloads libraries, ahead of where AddressSanitizer expects its own.
  set_tests_properties(abi.${name}.shm PROPERTIES TIMEOUT 60 LABELS "abi;shm"
                       ENVIRONMENT "${sanitizer_environment};ASAN_OPTIONS=verify_asan_link_order=0;${test_ENV}")
endfunction()

foreach(name mpich mpich_bindings mpich_callbacks mpich_datatypes mpich_extensions)
  add_executable(test_abi_${name} ${name}.c)
  target_link_libraries(test_abi_${name} PRIVATE mpich_abi)
  set_target_properties(test_abi_${name} PROPERTIES OUTPUT_NAME ${name} SKIP_BUILD_RPATH ON)
  mpich_test(${name} 2 COMMAND $<TARGET_FILE:test_abi_${name}>)
endforeach()

mpich_test(mpich_missing 2 COMMAND $<TARGET_FILE:test_abi_mpich_extensions> missing)
set_tests_properties(abi.mpich_missing.shm PROPERTIES PASS_REGULAR_EXPRESSION "MPIX_Stream_create is an extension"
                     FAIL_REGULAR_EXPRESSION "ran on")

add_library(test_abi_mpich_cxx MODULE mpich_cxx.c)
set_target_properties(test_abi_mpich_cxx PROPERTIES OUTPUT_NAME mpicxx)
add_dependencies(test_abi_mpich_bindings test_abi_mpich_cxx)
target_compile_definitions(test_abi_mpich_bindings PRIVATE CXX_LIBRARY="$<TARGET_FILE:test_abi_mpich_cxx>")
target_link_libraries(test_abi_mpich_bindings PRIVATE ${CMAKE_DL_LIBS})

# Many different functions of each kind, for mpich_callbacks.c.
set(functions "")
set(rows "")
foreach(i RANGE 199)
  string(APPEND functions
         "static void reduce_${i}(void *a, void *b, int *n, int *t) { (void)a, (void)b, (void)n, (void)t, called = ${i}; }\n"
         "static void handle_${i}(int *comm, int *code, ...) { (void)comm, (void)code, called = ${i}; }\n"
         "static int delete_${i}(int c, int k, void *v, void *s) { return (void)c, (void)k, (void)v, (void)s, called = ${i}, 0; }\n"
         "static int free_${i}(void *state) { return (void)state, called = ${i}, 0; }\n")
  string(APPEND rows "    {reduce_${i}, handle_${i}, delete_${i}, free_${i}},\n")
endforeach()
file(CONFIGURE OUTPUT many_functions.inc CONTENT "${functions}static const Functions many[] = {\n${rows}};\n")

# A decoy stands for MPICH, under each of its sonames, in the old kind of run path.
foreach(name mpi mpich)
  add_library(test_abi_decoy_${name} SHARED mpich_decoy.c)
  set_target_properties(test_abi_decoy_${name} PROPERTIES OUTPUT_NAME ${name} SOVERSION 12
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/decoy)
  target_link_options(test_abi_decoy_${name} INTERFACE LINKER:--disable-new-dtags,--no-as-needed)
  add_library(test_abi_profiler_${name} SHARED mpich_profiler.c)
  target_link_libraries(test_abi_profiler_${name} PRIVATE test_abi_decoy_${name})
  add_executable(test_abi_profiled_${name} mpich_profiled.c)
  target_link_libraries(test_abi_profiled_${name} PRIVATE test_abi_profiler_${name} test_abi_decoy_${name})
  mpich_test(mpich_profiler_linked_${name} 2 COMMAND $<TARGET_FILE:test_abi_profiled_${name}>)
endforeach()

add_executable(test_abi_profiled mpich_profiled.c)
target_link_libraries(test_abi_profiled PRIVATE test_abi_decoy_mpi)
set(profiler $<TARGET_FILE:test_abi_profiler_mpi>)
mpich_test(mpich_profiler_option 2 COMMAND -genv LD_PRELOAD ${profiler} $<TARGET_FILE:test_abi_profiled>)
mpich_test(mpich_profiler_inherited 2 ENV LD_PRELOAD=${profiler} COMMAND $<TARGET_FILE:test_abi_profiled>)
