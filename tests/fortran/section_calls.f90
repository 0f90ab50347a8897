! Array sections in each family of calls. Elements outside a section, or that a call does not write, stay.
program section_calls
  use checks
  use mpi_f08
  implicit none
  integer, parameter :: n = 3000, A = MPI_ADDRESS_KIND
  type(MPI_Comm), parameter :: world = MPI_COMM_WORLD
  integer, target, asynchronous :: source(3, n), got(3, n)
  integer :: wanted(3, n), theirs(3, n), rank, other
  type(MPI_Request) :: requests(2)

  call MPI_Init()
  call MPI_Comm_rank(world, rank)
  other = 1 - rank
  source = reshape(counting(3 * n, 10000 * rank), shape(source))
  theirs = reshape(counting(3 * n, 10000 * other), shape(source))
  got = -1
  wanted = -1
  call messages()
  call persistent()
  call partitioned()
  call collectives()
  call absent_buffer()
  call nonblocking_collectives()
  call persistent_collectives()
  call one_sided()
  call files()
  call packing()
  call MPI_Finalize()

contains

  subroutine compare(what)
    character(*), intent(in) :: what
    call check_equal(pack(got, .true.), pack(wanted, .true.), what)
    got = -1
    wanted = -1
  end subroutine

  subroutine wait_for_both()
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
  end subroutine

  subroutine free_both()
    call MPI_Request_free(requests(1))
    call MPI_Request_free(requests(2))
  end subroutine

  subroutine messages()
    type(MPI_Message) :: message
    got(2, :) = source(1, :)
    wanted(2, :) = theirs(1, :)
    call MPI_Sendrecv_replace(got(2, :), n, MPI_INTEGER, other, 0, other, 0, world, MPI_STATUS_IGNORE)
    call compare('MPI_Sendrecv_replace')

    wanted(3, :) = theirs(2, :)
    call MPI_Issend(source(2, :), n, MPI_INTEGER, other, 0, world, requests(1))
    call MPI_Mprobe(other, 0, world, message, MPI_STATUS_IGNORE)
    call MPI_Imrecv(got(3, :), n, MPI_INTEGER, message, requests(2))
    call wait_for_both()
    call compare('MPI_Imrecv')

    wanted(:2, :) = theirs(2:, :)
    call MPI_Isendrecv(source(2:, :), 2 * n, MPI_INTEGER, other, 0, got(:2, :), 2 * n, MPI_INTEGER, other, 0, world, &
                       requests(1))
    call wait_for_both()
    call compare('MPI_Isendrecv')
  end subroutine

  subroutine persistent()
    integer :: round
    call MPI_Recv_init(got(1, n:1:-1), n, MPI_INTEGER, other, 0, world, requests(1))
    call MPI_Send_init(got(3, :), n, MPI_INTEGER, other, 0, world, requests(2))
    do round = 1, 3
      got(3, :) = source(round, :)
      wanted(3, :) = source(round, :)
      wanted(1, n:1:-1) = theirs(round, :)
      call MPI_Startall(2, requests)
      call wait_for_both()
      call compare('persistent requests')
    end do
    call free_both()
  end subroutine

  ! A partition is read when it is ready, and can be used when it has arrived.
  subroutine partitioned()
    integer(MPI_COUNT_KIND), parameter :: quarter = n / 4
    integer :: round, part
    logical :: arrived
    ! The same shape and count with one partition, whose datatype would not do for four.
    call MPI_Send(got(3, n:1:-1), quarter, MPI_INTEGER, MPI_PROC_NULL, 0, world)
    call MPI_Precv_init(got(:2, :n / 2), 2, 2 * quarter, MPI_INTEGER, other, 0, world, MPI_INFO_NULL, requests(1))
    call MPI_Psend_init(got(3, n:1:-1), 4, quarter, MPI_INTEGER, other, 0, world, MPI_INFO_NULL, requests(2))
    do round = 1, 2
      wanted(3, :) = source(round, :)
      wanted(:2, :n / 2) = reshape(theirs(round, n:1:-1), [2, n / 2])
      call MPI_Startall(2, requests)
      do part = 0, 3
        got(3, (3 - part) * quarter + 1:(4 - part) * quarter) = wanted(3, (3 - part) * quarter + 1:(4 - part) * quarter)
        call MPI_Pready(part, requests(2))
      end do
      arrived = .false.
      do while (.not. arrived)
        call MPI_Parrived(requests(1), 1, arrived)
      end do
      call check_equal(got(2, quarter + 1:n / 2), wanted(2, quarter + 1:n / 2), 'a partition that has arrived')
      call wait_for_both()
      call compare('partitioned requests')
    end do
    call free_both()
  end subroutine

  subroutine collectives()
    wanted(2, :) = source(1, :) + theirs(1, :)
    call MPI_Allreduce(source(1, :), got(2, :), n, MPI_INTEGER, MPI_SUM, world)
    call compare('MPI_Allreduce')

    got(2:, :) = source(2:, :)
    wanted(2:, :) = max(source(2:, :), theirs(2:, :))
    call MPI_Allreduce(MPI_IN_PLACE, got(2:, :), 2 * n, MPI_INTEGER, MPI_MAX, world)
    call compare('MPI_Allreduce in place')

    if (rank == 0) wanted(1, [7, 8, 9, 2, 3]) = [source(3, :3), theirs(3, :2)]
    call MPI_Gatherv(source(3, :), 3 - rank, MPI_INTEGER, got(1, :), [3, 2], [6, 1], MPI_INTEGER, 0, world)
    call compare('MPI_Gatherv')

    got(1, :) = 5
    wanted(1, :) = 5 * source(2, :)
    call MPI_Reduce_local(source(2, :), got(1, :), n, MPI_INTEGER, MPI_PROD)
    call compare('MPI_Reduce_local')
  end subroutine

  ! Programs allocate only the root's buffer. The descriptor of any other has no address, and any shape.
  subroutine absent_buffer()
    integer, pointer :: buffer(:)
    buffer => got(1, :)
    if (rank == 0) wanted(1, :2) = [1, 10001]
    if (rank == 1) nullify (buffer)
    call MPI_Gather(source, 1, MPI_INTEGER, buffer, 1, MPI_INTEGER, 0, world)
    call compare('a buffer that only the root has')
  end subroutine

  subroutine nonblocking_collectives()
    logical :: done
    ! Two operations and the program share one section, and each writes its own part.
    wanted(1, :) = 7
    wanted(1, [1, 3, 2, 4]) = [1, 10001, 2, 10002]
    call MPI_Iallgatherv(source(1, :), 1, MPI_INTEGER, got(1, :), [1, 1], [0, 2], MPI_INTEGER, world, requests(1))
    call MPI_Iallgatherv(source(2, :), 1, MPI_INTEGER, got(1, :), [1, 1], [1, 3], MPI_INTEGER, world, requests(2))
    got(1, 5:) = 7
    call wait_for_both()
    call compare('operations that share a section')

    wanted(:2, 1) = [1, 7]
    call MPI_Iallreduce(source, got(:2, :), 1, MPI_INTEGER, MPI_MIN, world, requests(1))
    got(2, 1) = 7
    call wait_for_both()
    call compare('an operation that shares a run with the program')

    got(3, :) = source(3, :)
    wanted(3, :) = source(3, :) + theirs(3, :)
    call MPI_Iallreduce(MPI_IN_PLACE, got(3, :), n, MPI_INTEGER, MPI_SUM, world, requests(1))
    done = .false.
    do while (.not. done)
      call MPI_Request_get_status(requests(1), done, MPI_STATUS_IGNORE)
    end do
    call compare('MPI_Iallreduce in place, once its status says so')
    call wait_for_both()
    call compare('the data comes back only once')

    wanted(2, :) = source(1, :)
    call MPI_Ialltoall(source(1, :), n, MPI_INTEGER, got(2, :), n, MPI_INTEGER, MPI_COMM_SELF, requests(1))
    call wait_for_both()
    call compare('an operation that is over at once')
  end subroutine

  subroutine persistent_collectives()
    integer :: round
    call MPI_Allreduce_init(MPI_IN_PLACE, got(1, :), n, MPI_INTEGER, MPI_SUM, world, MPI_INFO_NULL, requests(1))
    call MPI_Scan_init(got(2, :), got(3, n:1:-1), n, MPI_INTEGER, MPI_SUM, world, MPI_INFO_NULL, requests(2))
    do round = 1, 3
      got(:2, :) = spread(source(round, :), 1, 2)
      wanted(1, :) = source(round, :) + theirs(round, :)
      wanted(2, :) = source(round, :)
      wanted(3, n:1:-1) = source(round, :) + rank * theirs(round, :)
      call MPI_Startall(2, requests)
      call wait_for_both()
      call compare('persistent collectives')
    end do
    call free_both()
    call compare('freeing them writes nothing')
  end subroutine

  subroutine one_sided()
    type(MPI_Win) :: win
    integer, asynchronous :: memory(n)
    memory = 0
    call MPI_Win_create(memory, 4_A * n, 4, MPI_INFO_NULL, world, win)
    call MPI_Win_fence(0, win)
    call MPI_Put(source(1, :), n, MPI_INTEGER, other, 0_A, n, MPI_INTEGER, win)
    call MPI_Win_fence(0, win)
    call MPI_Accumulate(source(2, n:1:-1), n, MPI_INTEGER, other, 0_A, n, MPI_INTEGER, MPI_SUM, win)
    call MPI_Win_fence(0, win)
    wanted(2, :) = source(1, :) + source(2, n:1:-1)
    call MPI_Get_accumulate(source(3, :), n, MPI_INTEGER, got(2, :), n, MPI_INTEGER, other, 0_A, n, MPI_INTEGER, &
                            MPI_REPLACE, win)
    call MPI_Win_fence(MPI_MODE_NOSUCCEED, win)
    call compare('MPI_Put, MPI_Accumulate and MPI_Get_accumulate')

    wanted(::2, :n / 2) = reshape(source(3, :), [2, n / 2])
    call MPI_Win_lock_all(0, win)
    call MPI_Rget(got(::2, :n / 2), n, MPI_INTEGER, other, 0_A, n, MPI_INTEGER, win, requests(1))
    call wait_for_both()
    call compare('MPI_Rget')
    call MPI_Win_unlock_all(win)
    call MPI_Win_free(win)
  end subroutine

  subroutine files()
    type(MPI_File) :: file
    character(1000) :: path
    real(8) :: unique
    unique = MPI_Wtime()
    call MPI_Bcast(unique, 1, MPI_REAL8, 0, world)
    write (path, '(a, z16.16)') 'section_calls.', unique
    call MPI_File_open(world, path, MPI_MODE_CREATE + MPI_MODE_RDWR + MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, file)
    call MPI_File_set_view(file, 0_A, MPI_INTEGER, MPI_INTEGER, 'external32', MPI_INFO_NULL)
    call MPI_File_iwrite_at(file, int(n * rank, A), source(2, :), n, MPI_INTEGER, requests(1))
    call wait_for_both()
    call MPI_File_sync(file)
    call MPI_Barrier(world)
    call MPI_File_sync(file)
    wanted(1, n:1:-1) = theirs(2, :)
    call MPI_File_read_at_all_begin(file, int(n * other, A), got(1, n:1:-1), n, MPI_INTEGER)
    call MPI_File_read_at_all_end(file, got(1, n:1:-1), MPI_STATUS_IGNORE)
    call compare('a split collective read')
    wanted(3, :2) = [10000 + 3 * n - 4, 10000 + 3 * n - 1]
    call MPI_File_read_at(file, 2_A * n - 2, got(3, :), n, MPI_INTEGER, MPI_STATUS_IGNORE)
    call compare('a read past the end')
    call MPI_File_close(file)
  end subroutine

  subroutine packing()
    integer :: position
    integer(A) :: offset
    position = 4
    wanted(1, 2:11) = source(2, :10)
    wanted(3, :10) = source(2, :10)
    call MPI_Pack(source(2, :), 10, MPI_INTEGER, got(1, :), 4 * n, position, world)
    position = 4
    call MPI_Unpack(got(1, :), 4 * n, position, got(3, :), 10, MPI_INTEGER, world)
    call compare('MPI_Pack and MPI_Unpack')

    offset = 0
    call MPI_Pack_external('external32', source(2, :), 10, MPI_INTEGER, got(1, :), 4_A * n, offset)
    offset = 0
    call MPI_Unpack_external('external32', got(1, :), 4_A * n, offset, got(3, :), 10, MPI_INTEGER)
    wanted(1, :10) = got(1, :10)
    wanted(3, :10) = source(2, :10)
    call compare('MPI_Pack_external and MPI_Unpack_external')
  end subroutine
end program
