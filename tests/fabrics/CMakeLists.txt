# The stand-in for libfabric.so.1, in a folder of its own that the paths cxi, efa, verbs, opx and psm3 search first.
find_library(STANDIN_REAL_LIBRARY NAMES libfabric.so.1 HINTS ${FABRIC_LIBRARY_DIRS} REQUIRED)
mark_as_advanced(STANDIN_REAL_LIBRARY)

file(GLOB sources CONFIGURE_DEPENDS standin/*.c)
add_library(fabric_standin SHARED ${sources})
set_target_properties(fabric_standin PROPERTIES OUTPUT_NAME fabric SUFFIX .so.1 C_VISIBILITY_PRESET hidden
                      LIBRARY_OUTPUT_DIRECTORY ${standin_folder})
target_include_directories(fabric_standin PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(fabric_standin SYSTEM PRIVATE ${FABRIC_INCLUDE_DIRS})
target_compile_definitions(fabric_standin PRIVATE REAL_LIBRARY="${STANDIN_REAL_LIBRARY}")
target_link_libraries(fabric_standin PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

foreach(program rules behaviour)
  strand_test(${program} ENV ${standin})
  target_include_directories(test_fabrics_${program} SYSTEM PRIVATE ${FABRIC_INCLUDE_DIRS})
  target_link_libraries(test_fabrics_${program} PRIVATE ${CMAKE_DL_LIBS})
  add_dependencies(test_fabrics_${program} fabric_standin)
endforeach()

# Strand under the profiles.
include(../launch/Scripts.cmake)
strand_test(hardware RANKS 2 INTERNAL PATHS ${standin_profiles} ENV STRAND_NET_TIMEOUT=0)
strand_test_program(workout ON target)
foreach(profile IN LISTS standin_profiles)
  strand_script_test(shortages PATH ${profile} ARGS ${profile})
endforeach()
strand_script_test(devices PATH verbs)
