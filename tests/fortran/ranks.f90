! test-fortran-mpi DIRECTORY: the module on three ranks, and the examples of docs/guides/fortran.md,
! as the build has cut them out.
module guide
    use, intrinsic :: iso_fortran_env, only: int64, real64
    implicit none
contains
    include 'fortran.inc'

    subroutine set_initial_state(u, time)
        real(real64), intent(out) :: u(:, :), time

        u = 0
        time = 0
    end subroutine

    subroutine advance(u, time)
        real(real64), intent(inout) :: u(:, :), time

        time = time + 1
        u = u + time
    end subroutine
end module

program ranks
    use checks
    use guide
    use mpi_f08
    use sluice
    implicit none

    type(sluice_checkpoint) :: checkpoint
    integer :: rank, provided, stat

    call MPI_Init_thread(MPI_THREAD_FUNNELED, provided)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    call the_guides_solver_carries_on()
    call sluice_checkpoint_open(checkpoint, argument(1), MPI_COMM_WORLD%MPI_VAL)
    call one_ranks_mistake_fails_all()
    call particles_are_shared_out_evenly()
    call patches_lose_their_ghost_cells()
    call sluice_checkpoint_close(checkpoint)
    call sluice_checkpoint_open(checkpoint, argument(1), MPI_COMM_NULL, stat=stat)
    call expect_failure(stat, EINVAL, '')
    call MPI_Finalize()

contains

    subroutine the_guides_solver_carries_on()
        real(real64), target :: u(0:3, 0:5)

        call solve(trim(argument(1))//'-plate', MPI_COMM_WORLD, u, 6, 4, 2*rank + 1, 1, 250)
        u = -1
        call solve(trim(argument(1))//'-plate', MPI_COMM_WORLD, u, 6, 4, 2*rank + 1, 1, 201)
        call expect(all(same(u(1:2, 1:4), 201*202/2.0_real64)) .and. same(u(0, 0), 200.0_real64), &
                    'one step from the 200th')
    end subroutine

    subroutine one_ranks_mistake_fails_all()
        integer, target :: n(1)

        n = 0
        call sluice_checkpoint_begin(checkpoint, 1, stat=stat, &
            parts=[sluice_part('n', n, sluice_block([3], [merge(0, rank + 1, rank == 1)]))])
        call expect_failure(stat, EINVAL, 'index 0 on axis 1 do not lie in 1:3 (on rank 1)')
    end subroutine

    subroutine particles_are_shared_out_evenly()
        integer, parameter :: counts(0:2) = [5, 0, 1]
        real(real64), allocatable :: x(:, :)
        integer :: k

        allocate (x(3, counts(rank)))
        x(:, :) = reshape([(3*sum(counts(:rank - 1)) + k, k=1, size(x))], shape(x))
        call save_particles(checkpoint, MPI_COMM_WORLD, 1, x)
        call restore_particles(checkpoint, rank, 3, x)
        call expect(size(x) == 6, 'two particles each')
        call expect(all(nint(reshape(x, [6])) == [(6*rank + k, k=1, 6)]), 'their coordinates')
    end subroutine

    subroutine patches_lose_their_ghost_cells()
        real(real64), target :: cells(12, 12, rank), level(8, 8, 3)
        integer, target :: corners(2, rank), all_corners(2, 3)

        cells = -1
        cells(3:10, 3:10, :) = rank
        corners = rank
        call save_level(checkpoint, 2, cells, corners, max(rank, 1), 3)
        call sluice_checkpoint_restore(checkpoint, [sluice_part('level1/cells', level), &
                                                    sluice_part('level1/corners', all_corners)])
        call expect(all(nint(sum(sum(level, 1), 1)) == [64, 128, 128]) .and. &
                    all(all_corners(2, :) == [1, 2, 2]), 'the patches in order')
    end subroutine

end program
