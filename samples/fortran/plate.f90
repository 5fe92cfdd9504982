! Heat in a plate with cold edges, split over a grid of ranks. Nothing here knows of checkpoints.
module plates
    use, intrinsic :: iso_fortran_env, only: real64
    use mpi_f08
    implicit none
    private
    public :: plate, make_plate, heat_up, advance

    type :: plate
        type(MPI_Comm) :: comm
        integer :: global(2), first(2), last(2) ! This rank's cells, in global indices.
        integer :: below(2), above(2)           ! Its neighbours along each axis.
        real(real64), allocatable :: u(:, :)    ! With one ghost cell all round.
    end type

contains

    subroutine make_plate(p, global)
        type(plate), intent(out) :: p
        integer, intent(in) :: global(2)
        integer :: ranks, rank, grid(2), place(2), axis

        call MPI_Comm_size(MPI_COMM_WORLD, ranks)
        grid = 0
        call MPI_Dims_create(ranks, 2, grid)
        if (any(grid > global)) error stop 'fortran-heat: there are more ranks than cells'
        call MPI_Cart_create(MPI_COMM_WORLD, 2, grid, [.false., .false.], .false., p%comm)
        call MPI_Comm_rank(p%comm, rank)
        call MPI_Cart_coords(p%comm, rank, 2, place)
        do axis = 1, 2
            call MPI_Cart_shift(p%comm, axis - 1, 1, p%below(axis), p%above(axis))
        end do
        p%global = global
        p%first = global*place/grid + 1
        p%last = global*(place + 1)/grid
        allocate (p%u(p%first(1) - 1:p%last(1) + 1, p%first(2) - 1:p%last(2) + 1))
        p%u = 0
    end subroutine

    subroutine heat_up(p)
        type(plate), intent(inout) :: p
        integer :: i, j

        do concurrent(j=p%first(2):p%last(2), i=p%first(1):p%last(1))
            p%u(i, j) = mod(7*i + 13*j*j, 101)/3.0_real64
        end do
    end subroutine

    ! The parentheses fix the order of the sum, so that no split changes a bit of it.
    subroutine advance(p)
        type(plate), intent(inout) :: p
        integer :: x0, x1, y0, y1

        x0 = p%first(1)
        x1 = p%last(1)
        y0 = p%first(2)
        y1 = p%last(2)
        call shift(p%u(x1, :), p%above(1), p%u(x0 - 1, :), p%below(1), p%comm)
        call shift(p%u(x0, :), p%below(1), p%u(x1 + 1, :), p%above(1), p%comm)
        call shift(p%u(:, y1), p%above(2), p%u(:, y0 - 1), p%below(2), p%comm)
        call shift(p%u(:, y0), p%below(2), p%u(:, y1 + 1), p%above(2), p%comm)
        p%u(x0:x1, y0:y1) = p%u(x0:x1, y0:y1)/2 + &
                            ((p%u(x0 - 1:x1 - 1, y0:y1) + p%u(x0 + 1:x1 + 1, y0:y1)) + &
                             (p%u(x0:x1, y0 - 1:y1 - 1) + p%u(x0:x1, y0 + 1:y1 + 1)))/8
    end subroutine

    subroutine shift(edge, to, ghosts, from, comm)
        real(real64), intent(in), contiguous :: edge(:)
        real(real64), intent(inout), contiguous :: ghosts(:)
        integer, intent(in) :: to, from
        type(MPI_Comm), intent(in) :: comm

        call MPI_Sendrecv(edge, size(edge), MPI_DOUBLE_PRECISION, to, 0, ghosts, size(ghosts), &
                          MPI_DOUBLE_PRECISION, from, 0, comm, MPI_STATUS_IGNORE)
    end subroutine

end module
