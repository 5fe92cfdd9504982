! fortran-heat DIRECTORY STEPS: a solver that saves every fifth step and its last, and carries on
! from the newest checkpoint, on any number of ranks.
program heat
    use, intrinsic :: iso_fortran_env, only: error_unit, int64, real64
    use mpi_f08
    use plates
    use sluice
    implicit none

    type(plate), target :: p
    type(sluice_checkpoint) :: checkpoint
    type(sluice_info) :: info
    character(4096) :: directory
    integer(int64) :: step, last_step
    real(real64) :: time
    integer :: rank, provided, stat

    call MPI_Init_thread(MPI_THREAD_FUNNELED, provided)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    call read_arguments()
    call make_plate(p, [97, 61])

    call sluice_checkpoint_open(checkpoint, directory, p%comm, keep=2, &
                                flags=SLUICE_CHECKPOINT_SNAPSHOT, stat=stat)
    call check()
    call sluice_checkpoint_restore(checkpoint, state(), info, stat=stat)
    call check()
    step = info%step
    time = 0
    if (info%fresh_start) then
        call heat_up(p)
        if (rank == 0) print '(a)', 'Starting afresh'
    else
        call info%get('time', time, stat)
        call check()
        if (rank == 0) print '(a, i0)', 'Restored step ', step
    end if

    do while (step < last_step)
        call advance(p)
        step = step + 1
        time = time + 0.1_real64
        if (mod(step, 5_int64) /= 0 .and. step < last_step) cycle
        call sluice_checkpoint_wait(checkpoint, stat)
        call check()
        call sluice_checkpoint_begin(checkpoint, step, state(), [sluice_value('time', time)], &
                                     stat=stat)
        call check()
    end do
    call sluice_checkpoint_close(checkpoint, stat)
    call check()
    if (rank == 0) print '(a, i0, a, g0)', 'Reached step ', step, ' at time ', time
    call MPI_Finalize()

contains

    function state() result(parts)
        type(sluice_part) :: parts(1)

        parts(1) = sluice_part('u', p%u, sluice_block(p%global, p%first, ghosts=[1, 1]))
    end function

    subroutine read_arguments()
        character(32) :: word
        integer :: problems(3)

        call get_command_argument(1, directory, status=problems(1))
        call get_command_argument(2, word, status=problems(2))
        read (word, '(i32)', iostat=problems(3)) last_step
        if (any(problems /= 0) .or. command_argument_count() /= 2) &
            call quit('Usage: fortran-heat DIRECTORY STEPS', 2)
    end subroutine

    ! Every rank gets the same result, so all of them come here together.
    subroutine check()
        if (stat /= 0) call quit('fortran-heat: '//sluice_last_error(), 1)
    end subroutine

    subroutine quit(sentence, code)
        character(*), intent(in) :: sentence
        integer, intent(in) :: code

        if (rank == 0) write (error_unit, '(a)') sentence
        flush (error_unit)
        call MPI_Finalize()
        stop code, quiet=.true.
    end subroutine

end program
