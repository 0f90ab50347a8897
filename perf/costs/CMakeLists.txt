add_executable(costs costs.c common.c messages.c collectives.c objects.c windows.c files.c tools.c)
target_include_directories(costs PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(costs PRIVATE mpi_abi Threads::Threads)
