# Installation and packages. Nothing installed holds the prefix: the commands find bin/, include/ and lib/
# from their own place, so those names are fixed and an installation may be moved.

install(TARGETS mpi_abi strand_info LIBRARY DESTINATION lib RUNTIME DESTINATION bin)
install(FILES include/mpi.h include/mpi-ext.h DESTINATION include)
install(DIRECTORY docs/man/ DESTINATION share/man/man1 FILES_MATCHING PATTERN *.1)
install(DIRECTORY docs/ DESTINATION share/doc/strand PATTERN man EXCLUDE)
install(DIRECTORY examples/ DESTINATION share/doc/strand/examples FILES_MATCHING PATTERN *.c PATTERN *.f90)

list(JOIN STRAND_SANITIZER_FLAGS " " sanitizer_flags)
configure_file(cmake/strand.pc.in lib/pkgconfig/strand.pc @ONLY)
if(STRAND_HAS_FORTRAN)
  configure_file(cmake/strand-fortran.pc.in lib/pkgconfig/strand-fortran.pc @ONLY)
endif()
configure_file(cmake/StrandConfig.cmake.in lib/cmake/Strand/StrandConfig.cmake @ONLY)
include(CMakePackageConfigHelpers)
write_basic_package_version_file(${PROJECT_BINARY_DIR}/lib/cmake/Strand/StrandConfigVersion.cmake
                                 COMPATIBILITY SameMajorVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/lib/pkgconfig ${PROJECT_BINARY_DIR}/lib/cmake DESTINATION lib)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_PROJECT_CONFIG_FILE ${PROJECT_SOURCE_DIR}/cmake/PackageKinds.cmake)
set(CPACK_PACKAGE_NAME strand)
set(CPACK_PACKAGE_CONTACT "The Strand developers")
set(CPACK_PACKAGE_FILE_NAME strand-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "MPI 5.0 in the standard ABI, with compiler wrappers and mpiexec, under /opt/strand.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# libfabric is loaded on need, so dpkg-shlibdeps does not see it.
set(CPACK_DEBIAN_PACKAGE_DEPENDS libfabric1)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "gcc, g++, gfortran, libc6-dev, python3, gnuplot-nox | gnuplot")
include(CPack)
