! A program that reaches MPI only through another library's module links against that library alone, as HDF5's users do.
program behind_library
  use front
  implicit none
  if (run_and_count_ranks() /= 2) error stop 'the library did not count two ranks'
end program
