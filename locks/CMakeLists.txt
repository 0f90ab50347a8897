strand_sources(sources "")
strand_layer(strand_locks ${sources})
target_include_directories(strand_locks PUBLIC ${PROJECT_SOURCE_DIR})
target_include_directories(strand_locks SYSTEM PUBLIC ${CK_INCLUDE_DIRS})
target_compile_definitions(strand_locks PUBLIC
  STRAND_GRANULARITY_GLOBAL=$<STREQUAL:${STRAND_GRANULARITY},global>
  STRAND_LOCK_MUTEX=$<STREQUAL:${STRAND_LOCK},mutex>)
target_link_libraries(strand_locks PUBLIC Threads::Threads)
