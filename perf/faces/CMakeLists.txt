add_executable(faces faces.c)
target_link_libraries(faces PRIVATE mpi_abi)
