# PMIx needs only its headers here: the library is loaded at run time, under a launcher that speaks it.
pkg_check_modules(PMIX pmix)
if(PMIX_FOUND)
  list(TRANSFORM PMIX_INCLUDE_DIRS PREPEND -isystem OUTPUT_VARIABLE pmix_flags)
  set_source_files_properties(launcher/pmix.c PROPERTIES COMPILE_DEFINITIONS STRAND_HAVE_PMIX=1
                              COMPILE_OPTIONS "${pmix_flags}")
endif()
