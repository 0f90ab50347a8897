if(NOT TARGET sharing_seeded)
  return()
endif()
find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

add_test(NAME sharing.seeded.shm
         COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/seeded.py $<TARGET_FILE:sharing_seeded>)
set_tests_properties(sharing.seeded.shm PROPERTIES TIMEOUT 60 LABELS "sharing;shm"
                     ENVIRONMENT PYTHONPATH=${PROJECT_SOURCE_DIR}/perf/sharing)
