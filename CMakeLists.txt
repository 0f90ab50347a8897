cmake_minimum_required(VERSION 3.22)
project(Strand VERSION 0.1.0 DESCRIPTION "An MPI library whose threads scale like processes" LANGUAGES C)

include(cmake/Options.cmake)
include(cmake/Fortran.cmake)

# The build tree has the layout of an installation, so that its programs run in place.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(STRAND_BIN ${PROJECT_BINARY_DIR}/bin)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(CK REQUIRED ck)
pkg_check_modules(HWLOC REQUIRED IMPORTED_TARGET hwloc)

add_subdirectory(locks)
add_subdirectory(endpoints)
add_subdirectory(src)
add_subdirectory(examples)
add_subdirectory(perf)
if(STRAND_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
include(cmake/Packaging.cmake)
