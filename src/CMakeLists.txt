strand_sources(sources "^(tools|abi|checkers)/")
strand_layer(strand_mpi ${sources})
target_include_directories(strand_mpi PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(strand_mpi PUBLIC STRAND_VERSION="${PROJECT_VERSION}")
target_link_libraries(strand_mpi PUBLIC strand_endpoints PkgConfig::HWLOC ${CMAKE_DL_LIBS} m)
include(launcher/Launchers.cmake)

set(objects $<TARGET_OBJECTS:strand_mpi> $<TARGET_OBJECTS:strand_endpoints> $<TARGET_OBJECTS:strand_locks>)

add_library(mpi_abi SHARED ${objects})
target_link_libraries(mpi_abi PRIVATE PkgConfig::HWLOC Threads::Threads ${CMAKE_DL_LIBS} m)
target_include_directories(mpi_abi INTERFACE ${PROJECT_SOURCE_DIR}/include)
# With its own unwinder, for backtraces, a start loads no libgcc_s.
target_link_options(mpi_abi PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
                    LINKER:-z,nodelete -static-libgcc)
set_target_properties(mpi_abi PROPERTIES VERSION 1.0.0 SOVERSION 1
                      LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

# The same code with its insides visible: for installed commands, and optimised only once for all unit tests.
add_library(strand_internal STATIC ${objects})
add_library(strand_exposed SHARED EXCLUDE_FROM_ALL ${objects})
target_link_libraries(strand_internal PUBLIC strand_mpi)
target_link_libraries(strand_exposed PUBLIC strand_internal)

if(CMAKE_BUILD_TYPE STREQUAL Release)
  set_target_properties(mpi_abi strand_internal strand_exposed PROPERTIES INTERPROCEDURAL_OPTIMIZATION ON)
endif()

add_subdirectory(tools)
add_subdirectory(checkers)
add_subdirectory(abi)
if(STRAND_HAS_FORTRAN)
  add_subdirectory(abi/fortran)
endif()
