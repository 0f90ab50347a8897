add_executable(trees trees.c transfers.c)
target_link_libraries(trees PRIVATE strand_exposed)
