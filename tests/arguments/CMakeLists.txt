find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

set(generator ${PROJECT_SOURCE_DIR}/src/abi/generator)
set(generate ${CMAKE_COMMAND} -E env PYTHONPATH=${generator} ${Python3_EXECUTABLE} -B
    ${CMAKE_CURRENT_SOURCE_DIR}/generate.py)
file(GLOB description ${PROJECT_SOURCE_DIR}/src/abi/interface/*.txt ${generator}/*.py)
add_custom_command(OUTPUT calls.c mpich/mpi.h DEPENDS generate.py ${description} COMMAND ${generate} .
                   COMMENT "Generating the calls of the test of legal arguments")
add_custom_target(test_arguments_generated DEPENDS calls.c mpich/mpi.h)
add_test(NAME arguments.coverage.shm COMMAND ${generate})
set_tests_properties(arguments.coverage.shm PROPERTIES TIMEOUT 60 LABELS "arguments;shm")

strand_test(alignment)

# The rest has one thread, and takes ten times as long under ThreadSanitizer.
if(STRAND_SANITIZE STREQUAL thread)
  return()
endif()

set(parts buffers.c collectives.c empty_arrays.c files.c local.c neighborhoods.c one_sided.c point_to_point.c
    roots.c sparse.c ${CMAKE_CURRENT_BINARY_DIR}/calls.c)
strand_test_program(legal FALSE target)
target_sources(${target} PRIVATE ${parts})
add_dependencies(${target} test_arguments_generated)
strand_test(legal RANKS 4 PATHS shm)
strand_test(legal RANKS 4 PATHS tcp SUFFIX transfers ARGS p2p rma)
strand_test(legal RANKS 4 PATHS shm SUFFIX nodes ARGS coll sparse
            ENV STRAND_COLL_NODE_RANKS=2 STRAND_COLL_FEW_RANKS=2 STRAND_COLL_SHARE_BYTES=4096)

# The same program in MPICH's ABI, which finds its library only through mpiexec.
add_executable(test_arguments_mpich legal.c ${parts})
add_dependencies(test_arguments_mpich test_arguments_generated)
target_include_directories(test_arguments_mpich PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/mpich ${PROJECT_SOURCE_DIR})
target_link_libraries(test_arguments_mpich PRIVATE mpich_abi)
set_target_properties(test_arguments_mpich PROPERTIES OUTPUT_NAME legal_mpich SKIP_BUILD_RPATH ON
                      LINK_DEPENDS_NO_SHARED ON EXPORT_COMPILE_COMMANDS OFF)
add_test(NAME arguments.mpich.shm
         COMMAND ${STRAND_BIN}/mpiexec --abi mpich -n 4 $<TARGET_FILE:test_arguments_mpich>)
set_tests_properties(arguments.mpich.shm PROPERTIES TIMEOUT 120 LABELS "arguments;shm"
                     ENVIRONMENT "${sanitizer_environment};ASAN_OPTIONS=verify_asan_link_order=0")
