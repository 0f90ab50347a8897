include(support/Tests.cmake)

# Some of the Fortran tests are beyond other compilers: docs/fortran.md says how.
set(STRAND_TESTS_FORTRAN OFF)
if(CMAKE_Fortran_COMPILER_ID STREQUAL GNU AND CMAKE_Fortran_COMPILER_VERSION VERSION_GREATER_EQUAL 12)
  set(STRAND_TESTS_FORTRAN ${STRAND_HAS_FORTRAN})
endif()

file(GLOB chapters CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(chapter IN LISTS chapters)
  cmake_path(GET chapter PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
