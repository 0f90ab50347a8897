strand_sources(sources "^(net|ofi|ucx)/")
strand_layer(strand_endpoints ${sources})
target_link_libraries(strand_endpoints PUBLIC strand_locks)
add_subdirectory(net)
