# Sets STRAND_HAS_FORTRAN, and enables the language if so. The bindings follow the calling conventions of gfortran
# and of LLVM's flang, so `auto` passes over other compilers.

strand_choice(STRAND_FORTRAN "The Fortran bindings; auto builds them if there is a compiler" auto on off)
set(STRAND_HAS_FORTRAN OFF)
if(STRAND_FORTRAN STREQUAL off)
  return()
endif()

if(NOT CMAKE_Fortran_COMPILER AND "$ENV{FC}" STREQUAL "")
  find_program(CMAKE_Fortran_COMPILER gfortran)
elseif(NOT CMAKE_Fortran_COMPILER)
  unset(CMAKE_Fortran_COMPILER CACHE)
  include(CheckLanguage)
  check_language(Fortran)
endif()
if(NOT CMAKE_Fortran_COMPILER)
  set(lack "there is no gfortran, or FC names no compiler that works")
elseif(STRAND_SANITIZER_FLAGS AND NOT CMAKE_C_COMPILER_ID STREQUAL GNU)
  set(lack "gfortran's sanitizers need GCC as the C compiler")
else()
  enable_language(Fortran)
  set(lack "${CMAKE_Fortran_COMPILER} is neither gfortran 11 or later nor flang")
endif()

if(CMAKE_Fortran_COMPILER_ID STREQUAL GNU AND CMAKE_Fortran_COMPILER_VERSION VERSION_GREATER_EQUAL 11)
  set(STRAND_HAS_FORTRAN ON)
  # For programs: with mpif.h, one procedure gets buffers of many types.
  set(STRAND_FORTRAN_FLAGS -fallow-argument-mismatch)
  # An interface with BIND(C) has default integers, as the standard gives it.
  add_compile_options("$<$<COMPILE_LANGUAGE:Fortran>:-Wall;-Wno-c-binding-type;$<$<BOOL:${STRAND_WERROR}>:-Werror>>")
elseif(CMAKE_Fortran_COMPILER_ID STREQUAL LLVMFlang)
  set(STRAND_HAS_FORTRAN ON)
elseif(STRAND_FORTRAN STREQUAL on)
  message(FATAL_ERROR "STRAND_FORTRAN is on, but ${lack}")
else()
  message(NOTICE "Strand is built without Fortran: ${lack}")
endif()
set(CMAKE_Fortran_FLAGS_RELEASE -O2)
