# The libFuzzer target, for which clang compiles the two lower layers again. Only the build with the address
# sanitizer makes it unasked, and runs it for a few seconds.
find_program(CLANG clang)
if(NOT CLANG)
  return()
endif()

set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
set(layer "$<TARGET_PROPERTY:strand_endpoints,COMPILE_DEFINITIONS>")
set(folders "$<TARGET_PROPERTY:strand_endpoints,INCLUDE_DIRECTORIES>")
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/locks/*.c
     ${PROJECT_SOURCE_DIR}/endpoints/*.c)
if(NOT STRAND_UCX)
  list(FILTER sources EXCLUDE REGEX "/ucx/")
endif()
set(objects "")
foreach(source IN LISTS sources ITEMS tests/net/fuzz_frames.c)
  string(MAKE_C_IDENTIFIER ${source} object)
  add_custom_command(
    OUTPUT ${object}.o
    COMMAND ${CMAKE_C_COMPILER_LAUNCHER} ${CLANG} -O1 -g ${sanitizers} "-D$<JOIN:${layer},;-D>"
            "-I$<JOIN:${folders},;-I>" -MD -MF ${object}.d -c ${PROJECT_SOURCE_DIR}/${source} -o ${object}.o
    DEPENDS ${PROJECT_SOURCE_DIR}/${source} DEPFILE ${object}.d COMMAND_EXPAND_LISTS VERBATIM)
  list(APPEND objects ${object}.o)
endforeach()
add_custom_command(OUTPUT fuzz_frames DEPENDS ${objects}
                   COMMAND ${CLANG} ${sanitizers} ${objects} ${HWLOC_LINK_LIBRARIES} -o fuzz_frames)

if(STRAND_SANITIZE STREQUAL address)
  add_custom_target(net_fuzzer ALL DEPENDS fuzz_frames)
  add_test(NAME net.fuzz_frames COMMAND ${CMAKE_CURRENT_BINARY_DIR}/fuzz_frames -max_total_time=4 -seed=1)
  set_tests_properties(net.fuzz_frames PROPERTIES TIMEOUT 120 LABELS "net;shm")
else()
  add_custom_target(net_fuzzer DEPENDS fuzz_frames)
endif()
