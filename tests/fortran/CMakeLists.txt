# These are in C, so ThreadSanitizer's build has them too.
strand_test(conversions)
strand_test(integer_stock INTERNAL)
strand_test(section_cache INTERNAL RANKS 2 PATHS shm)

if(NOT STRAND_TESTS_FORTRAN)
  return()
endif()
find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

# A callback has the arguments that MPI gives it.
add_compile_options($<$<COMPILE_LANG_AND_ID:Fortran,GNU>:-Wno-unused-dummy-argument>)
if(STRAND_SANITIZER_FLAGS)
  set(unsanitized -fno-sanitize=all)
endif()

# Builds the sources as test_fortran_NAME, with a folder of its own for modules. strand_test(NAME) runs it.
function(fortran_target name type)
  set(target test_fortran_${name})
  if(type STREQUAL PROGRAM)
    add_executable(${target} ${ARGN})
  else()
    add_library(${target} ${type} ${ARGN})
  endif()
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} LINK_DEPENDS_NO_SHARED ON LIBRARY_OUTPUT_DIRECTORY .
                        Fortran_MODULE_DIRECTORY modules/${name})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  if(NOT name STREQUAL checks)
    target_link_libraries(${target} PRIVATE test_fortran_checks mpifort_abi)
  endif()
endfunction()

fortran_target(checks STATIC checks.f90)
target_include_directories(test_fortran_checks INTERFACE ${CMAKE_CURRENT_BINARY_DIR}/modules/checks)

# The sources of a test: PROGRAM.f90 or PROGRAM.F90, and PROGRAM.c if it has a part in C.
function(sources_of program result)
  file(GLOB sources ${program}.[fF]90 ${program}.c)
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

# Takes the options of strand_test.
function(fortran_test program)
  sources_of(${program} sources)
  fortran_target(${program} PROGRAM ${sources})
  strand_test(${program} ${ARGN})
endfunction()

# Builds and runs it once for each binding, as binding.inc describes.
function(fortran_test_in bindings program)
  sources_of(${program} sources)
  foreach(binding IN LISTS bindings)
    fortran_target(${program}_${binding} PROGRAM ${sources})
    target_compile_definitions(test_fortran_${program}_${binding} PRIVATE WITH_${binding})
    strand_test(${program}_${binding} ${ARGN})
  endforeach()
endfunction()

set(generator ${PROJECT_SOURCE_DIR}/src/abi/generator)
file(GLOB description ${PROJECT_SOURCE_DIR}/src/abi/interface/*.txt ${generator}/*.py)
set(generated callers.f90 stand_ins.c numbered.f90)
list(TRANSFORM generated PREPEND ${CMAKE_CURRENT_BINARY_DIR}/)
add_custom_command(OUTPUT ${generated} DEPENDS callers.py ${description} COMMENT "Generating the Fortran callers"
                   COMMAND ${CMAKE_COMMAND} -E env PYTHONPATH=${generator} ${Python3_EXECUTABLE} -B
                           ${CMAKE_CURRENT_SOURCE_DIR}/callers.py .)
add_custom_target(test_fortran_generated DEPENDS ${generated})
set_source_files_properties(${generated} PROPERTIES COMPILE_OPTIONS "-O0;-g0;${unsanitized}")

fortran_target(entry_points PROGRAM entry_points.c callers.f90 stand_ins.c)
target_link_libraries(test_fortran_entry_points PRIVATE ${CMAKE_DL_LIBS})
fortran_target(many_callbacks PROGRAM many_callbacks.f90 numbered.f90)
foreach(program entry_points many_callbacks)
  add_dependencies(test_fortran_${program} test_fortran_generated)
  strand_test(${program})
endforeach()
strand_test(entry_points SUFFIX high ENV TEST_HIGH_INTEGERS=1)

set(modules mpi f08)
fortran_test_in("${modules}" attributes)
fortran_test_in("${modules}" callbacks RANKS 2 PATHS shm)
fortran_test_in("${modules}" errors)
fortran_test_in("${modules}" logicals RANKS 2 PATHS shm)
fortran_test_in("${modules}" requests)
fortran_test_in("${modules}" sizes)
fortran_test_in("${modules}" spawn RANKS 2 PATHS shm)
fortran_test_in("${modules}" strings RANKS 2 PATHS shm)
fortran_test_in("${modules}" type_arrays RANKS 3 PATHS shm)

fortran_test_in("include;${modules}" special_linked RANKS 2 PATHS shm)
foreach(binding include ${modules})
  fortran_target(special_${binding} SHARED special_addresses.F90)
  target_compile_definitions(test_fortran_special_${binding} PRIVATE WITH_${binding})
  target_link_libraries(test_fortran_special_linked_${binding} PRIVATE test_fortran_special_${binding})
  list(APPEND libraries $<TARGET_FILE:test_fortran_special_${binding}>)
endforeach()
strand_test(special_loaded RANKS 2 PATHS shm ARGS ${libraries})
target_link_libraries(test_fortran_special_loaded PRIVATE ${CMAKE_DL_LIBS})

foreach(binding IN LISTS modules)
  fortran_target(front_${binding} SHARED front.F90)
  target_compile_definitions(test_fortran_front_${binding} PRIVATE WITH_${binding})
  # flang reads the modules that a module uses.
  target_include_directories(test_fortran_front_${binding} INTERFACE ${CMAKE_CURRENT_BINARY_DIR}/modules/front_${binding}
                             ${PROJECT_BINARY_DIR}/include)
  add_executable(test_fortran_behind_library_${binding} behind_library.f90)
  set_target_properties(test_fortran_behind_library_${binding} PROPERTIES OUTPUT_NAME behind_library_${binding})
  target_link_libraries(test_fortran_behind_library_${binding} PRIVATE test_fortran_front_${binding})
  strand_test(behind_library_${binding} RANKS 2 PATHS shm)
endforeach()

fortran_test(section_calls RANKS 2)
fortran_test(section_shapes RANKS 2)
if(STRAND_SANITIZE STREQUAL address) # gfortran's own code takes the elements of CLASS(*) for pointers
  target_compile_options(test_fortran_section_shapes PRIVATE -fno-sanitize=alignment)
endif()
fortran_test(buffer_forms)
fortran_test(asynchronous)
target_compile_options(test_fortran_asynchronous PRIVATE -O2 ${unsanitized})
fortran_test(profilers)
target_sources(test_fortran_profilers PRIVATE profiler.f90)

find_package(OpenMP COMPONENTS Fortran)
if(OpenMP_Fortran_FOUND AND NOT STRAND_SANITIZE STREQUAL thread) # which cannot see libgomp's barriers
  fortran_test(threads)
  target_link_libraries(test_fortran_threads PRIVATE OpenMP::OpenMP_Fortran)
endif()

foreach(form FIXED FREE)
  string(TOLOWER include_file_${form} name)
  fortran_target(${name} PROGRAM include_file.f)
  set_target_properties(test_fortran_${name} PROPERTIES Fortran_FORMAT ${form})
  strand_test(${name})
endforeach()
target_compile_options(test_fortran_include_file_fixed PRIVATE -fdefault-real-8)
target_compile_options(test_fortran_include_file_free PRIVATE $<$<Fortran_COMPILER_ID:GNU>:-std=f2008>)

add_test(NAME fortran.wrong_types.shm
         COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/wrong_types.py ${STRAND_BIN}/mpifort)
set_tests_properties(fortran.wrong_types.shm PROPERTIES TIMEOUT 60 LABELS "fortran;shm"
                     ENVIRONMENT "${sanitizer_environment}")
