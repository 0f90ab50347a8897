add_subdirectory(mpiexec)

# The wrappers look for mpi.h beside their own folder, in the build tree too.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include ${STRAND_BIN})
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/include/mpi.h ${PROJECT_BINARY_DIR}/include/mpi.h SYMBOLIC)
file(CREATE_LINK mpicxx ${STRAND_BIN}/mpic++ SYMBOLIC)

# `language` names the variable and the option that choose another compiler: STRAND_CC and -cc=.
function(strand_wrapper language compiler)
  string(TOUPPER ${language} upper)
  list(JOIN STRAND_SANITIZER_FLAGS " " flags)
  add_executable(mpi${language} wrapper.c)
  target_compile_definitions(mpi${language} PRIVATE
    WRAPPER_NAME="mpi${language}" WRAPPER_COMPILER="${compiler}" WRAPPER_VARIABLE="STRAND_${upper}"
    WRAPPER_OPTION="-${language}=" WRAPPER_FLAGS="${flags}" STRAND_VERSION="${PROJECT_VERSION}")
endfunction()
strand_wrapper(cc cc)
strand_wrapper(cxx c++)

add_executable(strand_info strand_info.c)
target_link_libraries(strand_info PRIVATE strand_internal)
target_compile_definitions(strand_info PRIVATE
  BUILD_TYPE="${CMAKE_BUILD_TYPE}" BUILD_COMPILER="${CMAKE_C_COMPILER_ID} ${CMAKE_C_COMPILER_VERSION}"
  BUILD_GRANULARITY="${STRAND_GRANULARITY}" BUILD_LOCK="${STRAND_LOCK}" BUILD_SANITIZE="${STRAND_SANITIZE}")

set_target_properties(mpicc mpicxx strand_info PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${STRAND_BIN})
