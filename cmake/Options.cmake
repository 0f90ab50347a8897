# Build options, and the compiler flags that follow from them.

# A string option with a fixed set of values, in any letter case.
function(strand_choice name help)
  set(${name} ${ARGV2} CACHE STRING "${help}")
  set_property(CACHE ${name} PROPERTY STRINGS ${ARGN})
  string(TOLOWER "${${name}}" value)
  string(STRIP "${value}" value)
  if(NOT value IN_LIST ARGN)
    list(JOIN ARGN ", " choices)
    message(FATAL_ERROR "${name} is '${${name}}'; it must be one of: ${choices}")
  endif()
  set(${name} ${value} PARENT_SCOPE)
endfunction()

strand_choice(STRAND_GRANULARITY "A lock for each object, or one for the whole library" pobj global)
strand_choice(STRAND_LOCK "The kind of lock" ticket mutex)
strand_choice(STRAND_SANITIZE "Sanitizer; address includes the one for undefined behaviour" none address thread)
option(STRAND_TESTS "Build the tests" ON)
option(STRAND_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Release, RelWithDebInfo or Debug" FORCE)
endif()
set(CMAKE_C_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_C_FLAGS_DEBUG "-Og -g")
set(CMAKE_C_STANDARD 17)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_options("$<$<COMPILE_LANGUAGE:C>:-Wall;-Wextra;-Wshadow;-Wformat=2;-Wno-format-nonliteral;-Wstrict-prototypes>"
                    $<$<AND:$<COMPILE_LANGUAGE:C>,$<BOOL:${STRAND_WERROR}>>:-Werror>)
add_compile_definitions(_GNU_SOURCE)

set(STRAND_SANITIZER_FLAGS "")
if(STRAND_SANITIZE STREQUAL address)
  set(STRAND_SANITIZER_FLAGS -fsanitize=address,undefined -fno-sanitize-recover=all)
elseif(STRAND_SANITIZE STREQUAL thread)
  set(STRAND_SANITIZER_FLAGS -fsanitize=thread)
  add_compile_options($<$<COMPILE_LANG_AND_ID:C,GNU>:-Wno-tsan>)
endif()
add_compile_options(${STRAND_SANITIZER_FLAGS})
add_link_options(${STRAND_SANITIZER_FLAGS})

# Every C file under the current folder, except those whose path matches `excluded`.
function(strand_sources result excluded)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.c)
  if(excluded)
    list(FILTER sources EXCLUDE REGEX "${excluded}")
  endif()
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

# A part of the library. Nothing in it is visible from outside but what mpi.h declares.
function(strand_layer name)
  add_library(${name} OBJECT ${ARGN})
  set_property(GLOBAL APPEND PROPERTY STRAND_LAYERS ${name}) # perf/sharing compiles each once more
  # Pairs of words that are stored singly and then loaded as one vector stall the processor.
  target_compile_options(${name} PRIVATE -fno-semantic-interposition -fno-plt -fno-tree-slp-vectorize)
  if(CMAKE_BUILD_TYPE STREQUAL Release)
    set_target_properties(${name} PROPERTIES INTERPROCEDURAL_OPTIMIZATION ON)
  endif()
endfunction()
