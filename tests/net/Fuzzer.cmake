# The libFuzzer targets, for which clang compiles the parsers again. Only the build with the address sanitizer
# makes them unasked, and runs each for a few seconds.
find_program(CLANG clang)
if(NOT CLANG)
  return()
endif()

# net_fuzzer(NAME SOURCES pattern... [LIBRARY target]) makes the program NAME, by the target net_NAME.
function(net_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 fuzzer "" "LIBRARY" "SOURCES")
  set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
  add_library(${name}_checked OBJECT ${name}.c) # with the usual warnings, which also shows it to clang-tidy
  target_link_libraries(${name}_checked PRIVATE strand_mpi)
  set(macros "$<TARGET_PROPERTY:${name}_checked,COMPILE_DEFINITIONS>;STRAND_UCX=0")
  set(folders "$<TARGET_PROPERTY:${name}_checked,INCLUDE_DIRECTORIES>")

  list(TRANSFORM fuzzer_SOURCES PREPEND ${PROJECT_SOURCE_DIR}/)
  file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${fuzzer_SOURCES})
  set(objects "")
  foreach(source IN LISTS sources ITEMS tests/net/${name}.c)
    string(MAKE_C_IDENTIFIER ${source} object)
    add_custom_command(
      OUTPUT ${object}.o
      COMMAND ${CMAKE_C_COMPILER_LAUNCHER} ${CLANG} -O1 -g ${sanitizers} "-D$<JOIN:${macros},;-D>"
              "-I$<JOIN:${folders},;-I>" ${FABRIC_CFLAGS}
              -MD -MF ${object}.d -c ${PROJECT_SOURCE_DIR}/${source} -o ${object}.o
      DEPENDS ${PROJECT_SOURCE_DIR}/${source} DEPFILE ${object}.d COMMAND_EXPAND_LISTS VERBATIM)
    list(APPEND objects ${object}.o)
  endforeach()
  if(fuzzer_LIBRARY)
    set(library $<TARGET_FILE:${fuzzer_LIBRARY}>)
  endif()
  add_custom_command(OUTPUT ${name} DEPENDS ${objects} ${fuzzer_LIBRARY}
                     COMMAND ${CLANG} ${sanitizers} ${objects} ${library} ${HWLOC_LINK_LIBRARIES} -o ${name})

  if(STRAND_SANITIZE STREQUAL address)
    add_custom_target(net_${name} ALL DEPENDS ${name})
    add_test(NAME net.${name} COMMAND ${CMAKE_CURRENT_BINARY_DIR}/${name} -max_total_time=3 -seed=1
                                      -max_len=256 -len_control=0 -detect_leaks=0) # leaks are still sought at exit
    set_tests_properties(net.${name} PROPERTIES TIMEOUT 120 LABELS "net;shm")
  else()
    add_custom_target(net_${name} DEPENDS ${name})
  endif()
endfunction()

net_fuzzer(fuzz_frames SOURCES locks/*.c endpoints/*.c endpoints/base/*.c endpoints/progress/*.c
           endpoints/protocol/*.c endpoints/transport/*.c endpoints/transport/shm/*.c endpoints/transport/net/*.c
           endpoints/transport/net/ofi/*.c)

# The rest comes from the library as this build made it, which clang cannot link if GCC left it half compiled.
if(NOT CMAKE_BUILD_TYPE STREQUAL Release AND NOT STRAND_SANITIZE STREQUAL thread)
  net_fuzzer(fuzz_windows LIBRARY strand_internal
             SOURCES src/rma/registry.c src/rma/serve.c src/rma/update.c src/datatype/flatten.c
                     src/datatype/loop.c src/datatype/walk.c src/datatype/move.c src/datatype/datatype.c
                     src/rma/regions.c)
endif()
