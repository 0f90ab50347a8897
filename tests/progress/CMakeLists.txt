# Operations go on while their process is outside MPI.
