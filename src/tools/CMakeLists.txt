add_subdirectory(mpiexec)
add_subdirectory(stack)

# The wrappers look for mpi.h beside their own folder, in the build tree too.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include ${STRAND_BIN})
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/include/mpi.h ${PROJECT_BINARY_DIR}/include/mpi.h SYMBOLIC)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/include/mpi-ext.h ${PROJECT_BINARY_DIR}/include/mpi-ext.h SYMBOLIC)

# `language` names the variable and the option that choose another compiler: STRAND_CC and -cc=.
function(strand_wrapper name language compiler libraries)
  string(TOUPPER ${language} upper)
  list(JOIN STRAND_SANITIZER_FLAGS " " flags)
  add_executable(${name} wrapper.c)
  target_compile_definitions(${name} PRIVATE
    WRAPPER_NAME="${name}" WRAPPER_COMPILER="${compiler}" WRAPPER_VARIABLE="STRAND_${upper}"
    WRAPPER_OPTION="-${language}=" WRAPPER_FLAGS="${flags}" WRAPPER_LIBRARIES="${libraries}"
    WRAPPER_GFORTRAN_FLAGS="$<$<STREQUAL:${language},fc>:${STRAND_FORTRAN_FLAGS}>" STRAND_VERSION="${PROJECT_VERSION}")
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${STRAND_BIN})
  install(TARGETS ${name} RUNTIME DESTINATION bin)
  foreach(other IN LISTS ARGN)
    file(CREATE_LINK ${name} ${STRAND_BIN}/${other} SYMBOLIC)
    install(FILES ${STRAND_BIN}/${other} DESTINATION bin)
  endforeach()
endfunction()
strand_wrapper(mpicc cc cc mpi_abi)
strand_wrapper(mpicxx cxx c++ mpi_abi mpic++)
if(STRAND_HAS_FORTRAN)
  # Only the compiler that made the modules reads them. The system's goes by its name, as cc does.
  cmake_path(GET CMAKE_Fortran_COMPILER FILENAME fortran_name)
  find_program(fortran_on_path ${fortran_name} NO_CACHE NO_DEFAULT_PATH PATHS /usr/bin)
  if(CMAKE_CROSSCOMPILING AND CMAKE_Fortran_COMPILER_ID STREQUAL GNU)
    set(fortran_name gfortran) # the wrapper runs on the other machine
  elseif(NOT fortran_on_path STREQUAL CMAKE_Fortran_COMPILER)
    set(fortran_name ${CMAKE_Fortran_COMPILER})
  endif()
  strand_wrapper(mpifort fc ${fortran_name} "mpifort_abi mpi_abi" mpif90 mpif77)
endif()

set(fortran "$<IF:$<BOOL:${STRAND_HAS_FORTRAN}>,${CMAKE_Fortran_COMPILER_ID} ${CMAKE_Fortran_COMPILER_VERSION},none>")
add_executable(strand_info strand_info.c)
target_link_libraries(strand_info PRIVATE strand_internal)
target_compile_definitions(strand_info PRIVATE
  BUILD_TYPE="${CMAKE_BUILD_TYPE}" BUILD_COMPILER="${CMAKE_C_COMPILER_ID} ${CMAKE_C_COMPILER_VERSION}"
  BUILD_GRANULARITY="${STRAND_GRANULARITY}" BUILD_LOCK="${STRAND_LOCK}" BUILD_SANITIZE="${STRAND_SANITIZE}"
  BUILD_FORTRAN="${fortran}")

set_target_properties(strand_info PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${STRAND_BIN})
