find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

add_test(NAME layout.cycles.shm
         COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/cycles.py ${PROJECT_SOURCE_DIR} locks endpoints src)
add_test(NAME layout.seeded.shm COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/seeded_cycles.py)
set_tests_properties(layout.cycles.shm layout.seeded.shm PROPERTIES TIMEOUT 60 LABELS "layout;shm")
