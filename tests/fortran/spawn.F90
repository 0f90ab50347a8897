! Spawned commands get their arguments, without blanks at the ends, up to the first blank one.
#include "binding.inc"
program spawn
  use checks
  BINDING
  HANDLE(MPI_Comm) :: parent, children
  HANDLE(MPI_Info) :: infos(2)
  character(1000) :: commands(2)
  character(12) :: arguments(2, 4)
  integer :: e, rank, codes(4)

  call MPI_Init(e)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, e)
  call MPI_Comm_get_parent(parent, e)
  if (parent /= MPI_COMM_NULL) then
    call report()
  else
    call get_command_argument(0, commands(1)(3:))
    commands(1)(:2) = ''
    commands(2) = commands(1)
    arguments(1, :) = [character(12) :: ' one', 'two words', '', 'past the end']
    arguments(2, :) = [character(12) :: 'fills it all', '', 'past the end', '']
    infos = MPI_INFO_NULL
    if (rank == 0) then ! only the root's count, and these have no end
      commands = ''
      arguments = 'unread'
    end if

    codes = -1
    call MPI_Comm_spawn(commands(1), arguments(1, :), 1, MPI_INFO_NULL, 1, MPI_COMM_WORLD, children, codes, e)
    call check_equal(codes, [MPI_SUCCESS, -1, -1, -1], 'a code for each process')
    call hear(['<one><two words>'])
    call MPI_Comm_spawn(commands(1), MPI_ARGV_NULL, 1, MPI_INFO_NULL, 1, MPI_COMM_WORLD, children, &
                        MPI_ERRCODES_IGNORE, e)
    call hear([' '])

    call MPI_Comm_spawn_multiple(2, commands, arguments, [1, 2], infos, 1, MPI_COMM_WORLD, children, codes, e)
    call check_equal(codes, [MPI_SUCCESS, MPI_SUCCESS, MPI_SUCCESS, -1], 'a code for each process of each command')
    call hear([character(16) :: '<one><two words>', '<fills it all>', '<fills it all>'])
    MPI_ERRCODES_IGNORE = -1
    call MPI_Comm_spawn_multiple(2, commands, MPI_ARGVS_NULL, [1, 1], infos, 1, MPI_COMM_WORLD, children, &
                                 MPI_ERRCODES_IGNORE, e)
    call hear([' ', ' '])
    call check_equal(MPI_ERRCODES_IGNORE(1), -1, 'ignored codes are not stored')
  end if
  call MPI_Finalize(e)

contains

  subroutine report()
    character(80) :: line, argument
    integer :: i, length
    line = ''
    do i = 1, command_argument_count()
      call get_command_argument(i, argument, length)
      line = trim(line) // '<' // argument(:length) // '>'
    end do
    call MPI_Send(line, len(line), MPI_CHARACTER, 0, 0, parent, e)
    call MPI_Comm_disconnect(parent, e)
  end subroutine

  subroutine hear(wanted)
    character(*), intent(in) :: wanted(:)
    character(80) :: line
    integer :: i
    do i = 1, merge(size(wanted), 0, rank == 0)
      call MPI_Recv(line, len(line), MPI_CHARACTER, i - 1, 0, children, MPI_STATUS_IGNORE, e)
      call check_equal(line, wanted(i), 'the arguments of a child')
    end do
    call MPI_Comm_disconnect(children, e)
  end subroutine
end program
