# Completion callbacks: include/mpi-ext.h.
