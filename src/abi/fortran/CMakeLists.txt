# libmpifort_abi: entry points in C, and the modules that declare them.
find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

set(generator ${PROJECT_SOURCE_DIR}/src/abi/generator)
file(GLOB description ../interface/*.txt ${generator}/*.py)
set(include ${PROJECT_BINARY_DIR}/include)
set(modules shared.f90 mpi.f90 mpi_f08.f90 pointers.f90)
set(entries bodies.h messages.c others.c specifics.c)
add_custom_command(OUTPUT ${include}/mpif.h ${modules} ${entries} DEPENDS ${description}
                   COMMAND Python3::Interpreter -B ${generator}/modules.py ${include} .
                   COMMAND Python3::Interpreter -B ${generator}/entries.py .
                   COMMENT "Generating the Fortran bindings")

# Descriptors differ between compilers, so C needs the header of the Fortran compiler and not that of its own.
execute_process(COMMAND ${CMAKE_Fortran_COMPILER} -print-file-name=include OUTPUT_VARIABLE gnu_headers
                OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
file(REAL_PATH ${CMAKE_Fortran_COMPILER} compiler)
cmake_path(GET compiler PARENT_PATH compiler_folder)
find_file(STRAND_FORTRAN_HEADER ISO_Fortran_binding.h REQUIRED NO_DEFAULT_PATH
          HINTS ${compiler_folder}/../include/flang ${gnu_headers})
file(CREATE_LINK ${STRAND_FORTRAN_HEADER} ${CMAKE_CURRENT_BINARY_DIR}/ISO_Fortran_binding.h SYMBOLIC)

strand_sources(sources "")
add_library(mpifort_abi SHARED ${sources} ${entries} ${modules} ${include}/mpif.h)
target_include_directories(mpifort_abi PRIVATE ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_BINARY_DIR} INTERFACE ${include})
target_compile_definitions(mpifort_abi PRIVATE FORTRAN_IS_GNU=$<STREQUAL:${CMAKE_Fortran_COMPILER_ID},GNU>)
target_compile_options(mpifort_abi PRIVATE $<$<COMPILE_LANGUAGE:C>:-fno-plt>)
target_link_libraries(mpifort_abi PUBLIC mpi_abi)
target_link_options(mpifort_abi PRIVATE LINKER:-z,nodelete)
set_target_properties(mpifort_abi PROPERTIES VERSION 1.0.0 SOVERSION 1 LINKER_LANGUAGE C INSTALL_RPATH $ORIGIN
                      Fortran_MODULE_DIRECTORY ${include} LINK_DEPENDS_NO_SHARED ON)
# An array of no elements is passed on unwritten.
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/messages.c ${CMAKE_CURRENT_BINARY_DIR}/others.c PROPERTIES
                            COMPILE_OPTIONS "-g0;$<$<C_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>")

install(TARGETS mpifort_abi LIBRARY DESTINATION lib)
install(FILES ${include}/mpif.h ${include}/mpi.mod ${include}/mpi_f08.mod ${include}/strand_mpi_shared.mod
        DESTINATION include)
