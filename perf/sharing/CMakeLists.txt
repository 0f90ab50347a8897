# The sharing audit. `sharing` compiles the library once more, with the compiler's memory-access hooks, links it
# into the driver with the recorder in place of ThreadSanitizer's runtime, and runs every case.
if(NOT STRAND_SANITIZE STREQUAL none)
  return()
endif()

add_library(sharing_recorder OBJECT recorder.c hooks.c)
target_include_directories(sharing_recorder PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_options(sharing_recorder PRIVATE -O2 -fno-builtin -ftls-model=initial-exec)
target_link_libraries(sharing_recorder PUBLIC Threads::Threads)

# Assertions are off, since the lock checks write to shared lines. A fixed address makes addr2line's work simple.
set(copies memcpy memmove memset memcmp)
list(TRANSFORM copies PREPEND -fno-builtin- OUTPUT_VARIABLE keep_calls)
set(hook_flags -fsanitize=thread -O1 -g -gdwarf-4 -DNDEBUG -U_FORTIFY_SOURCE ${keep_calls})
foreach(function ${copies} pthread_mutex_lock pthread_mutex_trylock pthread_mutex_unlock)
  target_link_options(sharing_recorder INTERFACE LINKER:--wrap=${function})
endforeach()
target_link_options(sharing_recorder INTERFACE -no-pie)

add_library(sharing_patterns OBJECT driver.c helper_timer.c patterns.c)
target_include_directories(sharing_patterns PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(sharing_patterns PRIVATE strand_locks)
add_executable(sharing_driver EXCLUDE_FROM_ALL)
target_link_libraries(sharing_driver PRIVATE sharing_patterns sharing_recorder PkgConfig::HWLOC ${CMAKE_DL_LIBS} m)
target_link_options(sharing_driver PRIVATE LINKER:--wrap=net_flush_batches LINKER:--wrap=helper_set_chore
                    LINKER:--wrap=assist_serve)

get_property(layers GLOBAL PROPERTY STRAND_LAYERS)
foreach(layer IN LISTS layers)
  get_target_property(folder ${layer} SOURCE_DIR)
  get_target_property(sources ${layer} SOURCES)
  list(TRANSFORM sources PREPEND ${folder}/ REGEX "^[^/$]")
  add_library(${layer}_hooked OBJECT EXCLUDE_FROM_ALL ${sources})
  target_include_directories(${layer}_hooked PRIVATE $<TARGET_PROPERTY:${layer},INCLUDE_DIRECTORIES>)
  target_compile_definitions(${layer}_hooked PRIVATE $<TARGET_PROPERTY:${layer},COMPILE_DEFINITIONS>
                             AUDIT_LOCKS_FOLDER="${PROJECT_SOURCE_DIR}/locks/")
  # Warnings are left to the ordinary build of the same sources.
  target_compile_options(${layer}_hooked PRIVATE ${hook_flags} -w -fno-semantic-interposition
                         -include ${CMAKE_CURRENT_SOURCE_DIR}/annotations.h)
  set_target_properties(${layer}_hooked PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  target_link_libraries(sharing_driver PRIVATE ${layer}_hooked)
endforeach()

add_custom_target(sharing USES_TERMINAL VERBATIM
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/audit.py --build ${PROJECT_BINARY_DIR})
add_dependencies(sharing sharing_driver mpiexec)

if(STRAND_TESTS)
  add_executable(sharing_seeded seeded.c)
  target_compile_options(sharing_seeded PRIVATE ${hook_flags})
  target_link_libraries(sharing_seeded PRIVATE sharing_recorder)
endif()
