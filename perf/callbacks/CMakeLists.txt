add_executable(callbacks callbacks.c background.c event_loop.c rate.c)
target_link_libraries(callbacks PRIVATE mpi_abi Threads::Threads m)
