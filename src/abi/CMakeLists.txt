find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

# libmpi.so.12: MPICH's ABI, in a folder of its own, where nothing finds it unless mpiexec is asked to.
set(folder lib/strand/mpich-abi)
set(generated native.h translation.h functions.c names.ld)
file(GLOB description interface/*.txt generator/*.py)
add_custom_command(OUTPUT ${generated} DEPENDS ${description} COMMENT "Generating the translation of MPICH's ABI"
                   COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/generator/mpich.py .)

add_library(mpich_abi SHARED ${generated} mpich/adjusted.c mpich/attributes.c mpich/errhandlers.c mpich/events.c
            mpich/extensions.c mpich/generalized.c mpich/markers.c mpich/operations.c mpich/quick.c
            mpich/representations.c mpich/runtime.c mpich/symbols.c ../launcher/abi.c ../launcher/mismatch.c)
target_include_directories(mpich_abi PRIVATE ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_BINARY_DIR})
target_compile_options(mpich_abi PRIVATE -fno-semantic-interposition)
target_link_libraries(mpich_abi PRIVATE mpi_abi ${CMAKE_DL_LIBS})
# The old kind of run path comes before LD_LIBRARY_PATH, where MPICH's own libmpi_abi may well be.
target_link_options(mpich_abi PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/names.ld
                    LINKER:--disable-new-dtags,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/mpich/exports.map)
set_target_properties(mpich_abi PROPERTIES OUTPUT_NAME mpi SOVERSION 12 LINK_DEPENDS_NO_SHARED ON
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder}
                      BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN/../..)
# libmpi.so.12 exports the PMPI_ names too, and must not catch the calls that the library makes to its own.
target_link_options(mpi_abi PRIVATE LINKER:-Bsymbolic-functions)
# An array of no elements is passed on unwritten.
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/functions.c PROPERTIES
                            COMPILE_OPTIONS $<$<C_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
install(TARGETS mpich_abi LIBRARY DESTINATION ${folder} NAMELINK_SKIP)

# A second name for a library, in the folder that `mpiexec --abi` puts on the search path.
function(strand_library_link folder name target)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
  file(CREATE_LINK ${target} ${PROJECT_BINARY_DIR}/${folder}/${name} SYMBOLIC)
  install(FILES ${PROJECT_BINARY_DIR}/${folder}/${name} DESTINATION ${folder})
endfunction()

# What mpiexec preloads: see preload.c. These share their sonames with the library that they need, so they know it
# by a second name. A linker records only sonames, so they are linked to a stand-in which has that name for one.
function(strand_preload library abi folder file version)
  strand_library_link(${folder} ${file}.strand ${file})
  add_library(${library}_stand_in SHARED preload.c)
  set_target_properties(${library}_stand_in PROPERTIES NO_SONAME ON)
  target_link_options(${library}_stand_in PRIVATE LINKER:-soname=${file}.strand)
  set(targets ${library}_stand_in)
  foreach(name IN LISTS ARGN)
    list(APPEND targets preload_${name})
    add_library(preload_${name} SHARED preload.c)
    add_dependencies(preload_${name} ${library}_stand_in)
    add_dependencies(${library} preload_${name})
    target_link_libraries(preload_${name} PRIVATE -Wl,--no-as-needed $<TARGET_FILE:${library}_stand_in>)
    set_target_properties(preload_${name} PROPERTIES OUTPUT_NAME ${name} SOVERSION ${version}
                          BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN/..
                          LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder}/preload)
    install(TARGETS preload_${name} LIBRARY DESTINATION ${folder}/preload NAMELINK_SKIP)
  endforeach()
  set_property(TARGET ${targets} APPEND PROPERTY INCLUDE_DIRECTORIES ${PROJECT_SOURCE_DIR})
  set_property(TARGET ${targets} APPEND PROPERTY COMPILE_DEFINITIONS PRELOADED_ABI=${abi})
endfunction()

strand_library_link(${folder} libmpich.so.12 libmpi.so.12)
strand_preload(mpich_abi ABI_MPICH ${folder} libmpi.so.12 12 mpi mpich)

# The standard ABI's folder has no libmpifort_abi: a program's own goes with the modules that it was built with.
strand_library_link(lib/strand/standard-abi libmpi_abi.so.1 ../../libmpi_abi.so.1)
strand_preload(mpi_abi ABI_STANDARD lib/strand/standard-abi libmpi_abi.so.1 1 mpi_abi)

# Rewrites the two generated files that are kept in the repository.
add_custom_target(refresh
  COMMAND Python3::Interpreter -B src/abi/generator/header.py > include/mpi.h.new
  COMMAND ${CMAKE_COMMAND} -E copy_if_different include/mpi.h.new include/mpi.h
  COMMAND ${CMAKE_COMMAND} -E rm include/mpi.h.new
  COMMAND strand_info --markdown > docs/settings.md
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
