strand_sources(sources "^guard/")
add_executable(mpiexec ${sources} ${PROJECT_SOURCE_DIR}/src/launcher/wire.c ${PROJECT_SOURCE_DIR}/src/launcher/abi.c
               ${PROJECT_SOURCE_DIR}/src/launcher/ancestors.c ${PROJECT_SOURCE_DIR}/endpoints/base/enclosure.c
               ${PROJECT_SOURCE_DIR}/endpoints/base/thread.c ${PROJECT_SOURCE_DIR}/endpoints/base/ulimits.c
               ${PROJECT_SOURCE_DIR}/endpoints/base/cgroup.c ${PROJECT_SOURCE_DIR}/src/core/spelling.c
               ${PROJECT_SOURCE_DIR}/src/launcher/job_socket.c)
target_include_directories(mpiexec PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(mpiexec PRIVATE STRAND_VERSION="${PROJECT_VERSION}")
target_link_libraries(mpiexec PRIVATE PkgConfig::HWLOC Threads::Threads)
set_target_properties(mpiexec PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${STRAND_BIN})

file(MAKE_DIRECTORY ${STRAND_BIN})
file(CREATE_LINK mpiexec ${STRAND_BIN}/mpirun SYMBOLIC)
install(TARGETS mpiexec DESTINATION bin)
install(FILES ${STRAND_BIN}/mpirun DESTINATION bin)

# Open MPI finds a component by its file's name. The program that loads it has no sanitizer's run time.
set(folder lib/strand/open-mpi-guard)
add_library(open_mpi_guard MODULE guard/open_mpi.c ${PROJECT_SOURCE_DIR}/src/launcher/mismatch.c
            ${PROJECT_SOURCE_DIR}/src/launcher/abi.c)
target_include_directories(open_mpi_guard PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(open_mpi_guard PRIVATE -fno-sanitize=all)
target_link_options(open_mpi_guard PRIVATE -fno-sanitize=all)
target_link_libraries(open_mpi_guard PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(open_mpi_guard PROPERTIES PREFIX "" OUTPUT_NAME mca_shmem_strand C_VISIBILITY_PRESET hidden
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
add_dependencies(mpiexec open_mpi_guard)
install(TARGETS open_mpi_guard LIBRARY DESTINATION ${folder})
