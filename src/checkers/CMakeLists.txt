find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
include(CheckIncludeFile)
check_include_file(valgrind/memcheck.h STRAND_HAS_MEMCHECK)
if(NOT STRAND_HAS_MEMCHECK)
  message(WARNING "Valgrind's headers are missing, so Memcheck will report false errors in programs that use this build")
endif()

file(GLOB description ../abi/interface/*.txt ../abi/generator/*.py)
add_custom_command(OUTPUT checked.c DEPENDS ${description} COMMENT "Generating the calls for checkers"
                   COMMAND Python3::Interpreter -B ${PROJECT_SOURCE_DIR}/src/abi/generator/checked.py .)

# These are left out of link-time optimisation, so that they have no bearing on the code of the calls themselves.
strand_sources(sources "")
add_library(strand_checkers OBJECT ${sources} checked.c)
target_link_libraries(strand_checkers PRIVATE strand_mpi)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/checked.c PROPERTIES COMPILE_OPTIONS -Wno-deprecated-declarations)
target_sources(mpi_abi PRIVATE $<TARGET_OBJECTS:strand_checkers>)
