! Checkpoints of a Fortran program's own arrays. docs/guides/fortran.md is the guide, and each call
! does what its namesake in <sluice/checkpoint.h> does.
!
! `stat` is 0 or a negated errno, with the cause in sluice_last_error(). Without `stat`, a failure
! ends the program with that sentence.
module sluice
    use, intrinsic :: iso_c_binding
    use sluice_calls
    use sluice_infos
    use sluice_parts
    implicit none
    private
    public :: sluice_block, sluice_part, sluice_value, sluice_info, sluice_array, sluice_text, &
              sluice_checkpoint, sluice_step, sluice_last_error, sluice_checkpoint_open, &
              sluice_checkpoint_begin, sluice_checkpoint_wait, sluice_checkpoint_test, &
              sluice_checkpoint_restore, sluice_checkpoint_protect, sluice_checkpoint_close, &
              sluice_checkpoint_list

    integer, parameter, public :: SLUICE_CACHED = 2**0, SLUICE_DIRECT = 2**1, &
                                  SLUICE_CHECKPOINT_SNAPSHOT = 2**16, &
                                  SLUICE_CHECKPOINT_IN_PLACE = 2**17, &
                                  SLUICE_CHECKPOINT_FALL_BACK = 2**18, &
                                  SLUICE_CHECKPOINT_READ_ONLY = 2**19

    type :: sluice_checkpoint
        private
        type(c_ptr) :: handle = c_null_ptr
    end type

    type :: sluice_step
        integer(c_int64_t) :: step = 0
        character(:), allocatable :: path
        integer(c_int64_t) :: size = 0
        logical :: is_protected = .false., is_abandoned = .false.
    end type

    ! MPI fixes this definition, and two equal BIND(C) types are one. So it is mpi_f08's, although
    ! this module uses no MPI.
    type, bind(C) :: MPI_Comm
        integer(c_int) :: MPI_VAL
    end type

    interface sluice_checkpoint_open
        module procedure open_alone

        ! These are in mpi.f90.
        module subroutine open_mpi(checkpoint, directory, comm, keep, flags, stripe_size, stat)
            type(sluice_checkpoint), intent(inout) :: checkpoint
            character(*), intent(in) :: directory
            integer, intent(in) :: comm
            integer, intent(in), optional :: keep, flags, stripe_size
            integer, intent(out), optional :: stat
        end subroutine
        module subroutine open_mpi_f08(checkpoint, directory, comm, keep, flags, stripe_size, stat)
            type(sluice_checkpoint), intent(inout) :: checkpoint
            character(*), intent(in) :: directory
            type(MPI_Comm), intent(in) :: comm
            integer, intent(in), optional :: keep, flags, stripe_size
            integer, intent(out), optional :: stat
        end subroutine
    end interface

    ! Nobody can pass one, so the arguments after it need their keywords, and a third argument
    ! without one is always a communicator.
    type :: keywords_follow
    end type

contains

    function sluice_last_error() result(sentence)
        character(:), allocatable :: sentence

        call copy_text(c_error(), sentence)
    end function

    subroutine open_alone(checkpoint, directory, unused, keep, flags, stripe_size, stat)
        type(sluice_checkpoint), intent(inout) :: checkpoint
        character(*), intent(in) :: directory
        type(keywords_follow), intent(in), optional :: unused
        integer, intent(in), optional :: keep, flags, stripe_size
        integer, intent(out), optional :: stat

        if (present(unused)) continue
        call conclude(c_open(trim(directory)//c_null_char, c_null_ptr, &
                             options_of(keep, flags, stripe_size), checkpoint%handle), stat)
    end subroutine

    ! `step` is an integer of 32 or 64 bits, here and below.
    subroutine sluice_checkpoint_begin(checkpoint, step, parts, values, stream, stat)
        type(sluice_checkpoint), intent(in) :: checkpoint
        class(*), intent(in) :: step
        type(sluice_part), intent(in), contiguous, target :: parts(:)
        type(sluice_value), intent(in), contiguous, target, optional :: values(:)
        type(c_ptr), intent(in), optional :: stream
        integer, intent(out), optional :: stat
        type(c_ptr) :: parts_at, values_at
        integer(c_size_t) :: part_count, value_count

        parts_at = c_null_ptr
        values_at = c_null_ptr
        part_count = size(parts)
        value_count = 0
        if (present(values)) value_count = size(values)
        if (part_count > 0) parts_at = c_loc(parts)
        if (value_count > 0) values_at = c_loc(values)
        call conclude(c_begin(checkpoint%handle, widened(step), parts_at, part_count, values_at, &
                              value_count, stream), stat)
    end subroutine

    subroutine sluice_checkpoint_wait(checkpoint, stat)
        type(sluice_checkpoint), intent(in) :: checkpoint
        integer, intent(out), optional :: stat

        call conclude(c_wait(checkpoint%handle, -1), stat)
    end subroutine

    ! The same, but it gives up at once or after `timeout_ms`. `done` is false if it did.
    subroutine sluice_checkpoint_test(checkpoint, done, timeout_ms, stat)
        type(sluice_checkpoint), intent(in) :: checkpoint
        logical, intent(out) :: done
        integer, intent(in), optional :: timeout_ms
        integer, intent(out), optional :: stat
        integer :: limit, status

        limit = 0
        if (present(timeout_ms)) limit = max(timeout_ms, 0)
        status = c_wait(checkpoint%handle, limit)
        done = status /= status_pending
        call conclude(status, stat)
    end subroutine

    ! Restores `step`, or the file at `path`, or else the newest. Without `info` there is no way to
    ! tell of a fresh start, so an empty directory is then a failure.
    subroutine sluice_checkpoint_restore(checkpoint, parts, info, step, path, stream, stat)
        type(sluice_checkpoint), intent(in) :: checkpoint
        type(sluice_part), intent(in), contiguous, target, optional :: parts(:)
        type(sluice_info), intent(inout), optional :: info
        class(*), intent(in), optional :: step
        character(*), intent(in), optional :: path
        type(c_ptr), intent(in), optional :: stream
        integer, intent(out), optional :: stat
        integer(c_int64_t), target :: wide_step
        character(:, c_char), allocatable, target :: c_path
        type(c_ptr), target :: found
        type(c_ptr) :: step_at, path_at, parts_at, found_at
        integer(c_size_t) :: part_count
        integer :: status

        step_at = c_null_ptr
        path_at = c_null_ptr
        parts_at = c_null_ptr
        found_at = c_null_ptr
        found = c_null_ptr
        part_count = 0
        if (present(step)) then
            wide_step = widened(step)
            step_at = c_loc(wide_step)
        end if
        if (present(path)) then
            c_path = trim(path)//c_null_char
            path_at = c_loc(c_path)
        end if
        if (present(info)) found_at = c_loc(found)
        if (present(parts)) part_count = size(parts)
        if (part_count > 0) parts_at = c_loc(parts)

        status = c_restore(checkpoint%handle, step_at, path_at, parts_at, part_count, stream, &
                           found_at)
        if (present(info)) then
            call copy_info(found, info)
            info%fresh_start = status == status_no_checkpoint
        end if
        call conclude(status, stat)
    end subroutine

    subroutine sluice_checkpoint_protect(checkpoint, step, protect, stat)
        type(sluice_checkpoint), intent(in) :: checkpoint
        class(*), intent(in) :: step
        logical, intent(in), optional :: protect
        integer, intent(out), optional :: stat
        logical(c_bool) :: wanted

        wanted = .true.
        if (present(protect)) wanted = logical(protect, c_bool)
        call conclude(c_protect(checkpoint%handle, widened(step), wanted), stat)
    end subroutine

    subroutine sluice_checkpoint_close(checkpoint, stat)
        type(sluice_checkpoint), intent(inout) :: checkpoint
        integer, intent(out), optional :: stat
        integer :: status

        status = c_close(checkpoint%handle)
        checkpoint%handle = c_null_ptr
        call conclude(status, stat)
    end subroutine

    subroutine sluice_checkpoint_list(directory, steps, stat)
        character(*), intent(in) :: directory
        type(sluice_step), allocatable, intent(out) :: steps(:)
        integer, intent(out), optional :: stat
        type(c_ptr) :: list
        type(item) :: next
        integer(c_size_t) :: count, i
        integer :: status

        status = c_list(trim(directory)//c_null_char, list, count)
        if (status < 0) count = 0
        allocate (steps(count))
        do i = 1, count
            next = c_step(list, i - 1)
            steps(i)%step = next%integer
            call copy_text(next%text, steps(i)%path)
            steps(i)%size = next%size
            steps(i)%is_protected = next%flags(1)
            steps(i)%is_abandoned = next%flags(2)
        end do
        if (status == 0) call c_free_list(list)
        call conclude(status, stat)
    end subroutine

end module
