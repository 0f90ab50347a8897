# Tests that are Python scripts over tests/launch/harness.py.
find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

# strand_script_test(SCRIPT [SUFFIX word] [PATH path] [ARGS ...]) runs SCRIPT.py of the current folder.
function(strand_script_test script)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "SUFFIX;PATH" "ARGS")
  if(NOT test_PATH)
    set(test_PATH shm)
  endif()
  if(NOT test_PATH IN_LIST STRAND_TEST_PATHS)
    return()
  endif()
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME chapter)
  string(JOIN . name ${chapter} ${script} ${test_SUFFIX} ${test_PATH})
  add_test(NAME ${name}
           COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/${script}.py ${PROJECT_BINARY_DIR} ${test_ARGS})
  set_tests_properties(${name} PROPERTIES TIMEOUT 300 SKIP_RETURN_CODE 77 LABELS "${chapter};${test_PATH}"
                       ENVIRONMENT "PYTHONPATH=${CMAKE_CURRENT_FUNCTION_LIST_DIR}:${PROJECT_SOURCE_DIR}/tests/diagnostics;${sanitizer_environment}")
endfunction()
