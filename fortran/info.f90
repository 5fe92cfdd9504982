! What a restore found, as a copy that needs no release.
module sluice_infos
    use, intrinsic :: iso_c_binding
    use sluice_calls
    implicit none
    private
    public :: sluice_info, sluice_array, sluice_text, copy_info

    type :: sluice_array
        character(:), allocatable :: name
        character(:), allocatable :: dtype ! Such as 'float64'.
        integer(c_int64_t), allocatable :: shape(:)
        logical :: fortran_order = .true.
    end type

    type :: sluice_text
        character(:), allocatable :: text
    end type

    type :: stored_value
        character(:), allocatable :: name, text
        integer :: kind = 0
        integer(c_int64_t) :: integer = 0
        real(c_double) :: real = 0
    end type

    type :: sluice_info
        ! True only if the directory has no checkpoint, and never after a failure.
        logical :: fresh_start = .false.
        integer(c_int64_t) :: step = 0
        character(:), allocatable :: path
        type(sluice_array), allocatable :: arrays(:)
        type(sluice_text), allocatable :: skipped(:)
        type(stored_value), allocatable, private :: values(:)
    contains
        generic :: get => get_int32, get_int64, get_real32, get_real64, get_text
        procedure :: get_shape
        procedure, private :: get_int32, get_int64, get_real32, get_real64, get_text
    end type

contains

    ! Takes over the library's description, which may be null.
    subroutine copy_info(from, info)
        type(c_ptr), intent(in) :: from
        type(sluice_info), intent(out) :: info
        integer(c_int64_t), pointer :: extents(:)
        type(c_ptr) :: path
        type(item) :: next
        integer(c_size_t) :: i

        if (.not. c_associated(from)) then
            info%path = ''
            allocate (info%arrays(0), info%values(0), info%skipped(0))
            return
        end if
        info%step = c_origin(from, path)
        call copy_text(path, info%path)
        allocate (info%arrays(c_count(from, list_arrays)), &
                  info%values(c_count(from, list_values)), &
                  info%skipped(c_count(from, list_skipped)))
        do i = 1, size(info%arrays)
            next = c_item(from, list_arrays, i - 1)
            call copy_text(next%name, info%arrays(i)%name)
            call copy_text(next%text, info%arrays(i)%dtype)
            info%arrays(i)%fortran_order = next%flags(1)
            allocate (info%arrays(i)%shape(next%size))
            if (next%size == 0) cycle
            call c_f_pointer(next%shape, extents, [next%size])
            info%arrays(i)%shape(:) = extents
        end do
        do i = 1, size(info%values)
            next = c_item(from, list_values, i - 1)
            call copy_text(next%name, info%values(i)%name)
            call copy_text(next%text, info%values(i)%text)
            info%values(i)%kind = next%kind
            info%values(i)%integer = next%integer
            info%values(i)%real = next%real
        end do
        do i = 1, size(info%skipped)
            next = c_item(from, list_skipped, i - 1)
            call copy_text(next%text, info%skipped(i)%text)
        end do
        call c_release(from)
    end subroutine

    subroutine get_shape(info, name, shape, stat)
        class(sluice_info), intent(in) :: info
        character(*), intent(in) :: name
        integer(c_int64_t), allocatable, intent(out) :: shape(:)
        integer, intent(out), optional :: stat
        integer :: i

        if (allocated(info%arrays)) then
            do i = 1, size(info%arrays)
                if (info%arrays(i)%name /= name) cycle
                shape = info%arrays(i)%shape
                call conclude(0, stat)
                return
            end do
        end if
        call refuse(no_such_entry, "the checkpoint has no array '"//trim(name)//"'", stat)
    end subroutine

    ! Gives 0 if there is none of that name and kind.
    integer function find(info, name, kind, stat) result(i)
        type(sluice_info), intent(in) :: info
        character(*), intent(in) :: name
        integer, intent(in) :: kind
        integer, intent(out), optional :: stat
        character(*), parameter :: kinds(3) = ['integer', 'real   ', 'text   ']

        call conclude(0, stat)
        if (allocated(info%values)) then
            do i = 1, size(info%values)
                if (info%values(i)%name == name .and. info%values(i)%kind == kind) return
            end do
        end if
        i = 0
        call refuse(no_such_entry, 'the checkpoint has no '//trim(kinds(kind))//" value '"// &
                    trim(name)//"'", stat)
    end function

    subroutine get_int64(info, name, value, stat)
        class(sluice_info), intent(in) :: info
        character(*), intent(in) :: name
        integer(c_int64_t), intent(inout) :: value
        integer, intent(out), optional :: stat
        integer :: i

        i = find(info, name, kind_integer, stat)
        if (i > 0) value = info%values(i)%integer
    end subroutine

    subroutine get_int32(info, name, value, stat)
        class(sluice_info), intent(in) :: info
        character(*), intent(in) :: name
        integer(c_int32_t), intent(inout) :: value
        integer, intent(out), optional :: stat
        integer(c_int64_t) :: wide

        wide = value
        call get_int64(info, name, wide, stat)
        if (wide > huge(value) .or. wide < -int(huge(value), c_int64_t) - 1) then
            call refuse(bad_argument, "value '"//trim(name)//"' does not fit in 32 bits", stat)
        else
            value = int(wide, c_int32_t)
        end if
    end subroutine

    subroutine get_real64(info, name, value, stat)
        class(sluice_info), intent(in) :: info
        character(*), intent(in) :: name
        real(c_double), intent(inout) :: value
        integer, intent(out), optional :: stat
        integer :: i

        i = find(info, name, kind_real, stat)
        if (i > 0) value = info%values(i)%real
    end subroutine

    subroutine get_real32(info, name, value, stat)
        class(sluice_info), intent(in) :: info
        character(*), intent(in) :: name
        real(c_float), intent(inout) :: value
        integer, intent(out), optional :: stat
        integer :: i

        i = find(info, name, kind_real, stat)
        if (i > 0) value = real(info%values(i)%real, c_float)
    end subroutine

    subroutine get_text(info, name, value, stat)
        class(sluice_info), intent(in) :: info
        character(*), intent(in) :: name
        character(:), allocatable, intent(inout) :: value
        integer, intent(out), optional :: stat
        integer :: i

        i = find(info, name, kind_text, stat)
        if (i > 0) value = info%values(i)%text
    end subroutine

end module
