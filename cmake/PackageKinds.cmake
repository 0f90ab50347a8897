# Read by CPack for each kind of package.
if(CPACK_GENERATOR STREQUAL DEB)
  # Under /usr, mpicc and mpiexec would clash with those of Debian's own MPI packages.
  set(CPACK_PACKAGING_INSTALL_PREFIX /opt/strand)
endif()
