! The functions of binding.h, and strings and failures on their way between the languages.
module sluice_calls
    use, intrinsic :: iso_c_binding
    implicit none

    integer, parameter :: list_arrays = 1, list_values = 2, list_skipped = 3
    integer, parameter :: kind_integer = 1, kind_real = 2, kind_text = 3
    integer, parameter :: status_pending = 1, status_no_checkpoint = 3
    integer, parameter :: no_such_entry = -2, bad_argument = -22

    type, bind(C) :: open_options
        integer(c_int) :: keep = 0, flags = 0
        integer(c_int64_t) :: stripe_size = 0
    end type

    type, bind(C) :: item
        type(c_ptr) :: name, text, shape
        integer(c_int64_t) :: integer, size
        real(c_double) :: real
        integer(c_int) :: kind
        logical(c_bool) :: flags(2)
    end type

    interface
        type(c_ptr) function c_error() bind(C, name='sluice_fortran_error')
            import
        end function
        subroutine c_set_error(sentence) bind(C, name='sluice_fortran_set_error')
            import
            character(kind=c_char), intent(in) :: sentence(*)
        end subroutine
        subroutine c_locate(part, array) bind(C, name='sluice_fortran_locate')
            type(*), intent(inout) :: part
            type(*), intent(in), target :: array(..)
        end subroutine

        integer(c_int) function c_open(directory, group, options, handle) &
            bind(C, name='sluice_fortran_open')
            import
            character(kind=c_char), intent(in) :: directory(*)
            type(c_ptr), value :: group
            type(open_options), intent(in) :: options
            type(c_ptr), intent(inout) :: handle
        end function
        integer(c_int) function c_open_mpi(directory, communicator, options, handle) &
            bind(C, name='sluice_fortran_open_mpi')
            import
            character(kind=c_char), intent(in) :: directory(*)
            integer(c_int), value :: communicator
            type(open_options), intent(in) :: options
            type(c_ptr), intent(inout) :: handle
        end function
        integer(c_int) function c_begin(handle, step, parts, part_count, values, value_count, &
                                        stream) bind(C, name='sluice_fortran_begin')
            import
            type(c_ptr), value :: handle, parts, values
            integer(c_int64_t), value :: step
            integer(c_size_t), value :: part_count, value_count
            type(c_ptr), intent(in), optional :: stream
        end function
        integer(c_int) function c_wait(handle, timeout_ms) bind(C, name='sluice_fortran_wait')
            import
            type(c_ptr), value :: handle
            integer(c_int), value :: timeout_ms
        end function
        integer(c_int) function c_restore(handle, step, path, parts, part_count, stream, info) &
            bind(C, name='sluice_fortran_restore')
            import
            type(c_ptr), value :: handle, step, path, parts, info
            integer(c_size_t), value :: part_count
            type(c_ptr), intent(in), optional :: stream
        end function
        integer(c_int) function c_protect(handle, step, protect) &
            bind(C, name='sluice_fortran_protect')
            import
            type(c_ptr), value :: handle
            integer(c_int64_t), value :: step
            logical(c_bool), value :: protect
        end function
        integer(c_int) function c_close(handle) bind(C, name='sluice_fortran_close')
            import
            type(c_ptr), value :: handle
        end function
        integer(c_int) function c_list(directory, steps, count) bind(C, name='sluice_fortran_list')
            import
            character(kind=c_char), intent(in) :: directory(*)
            type(c_ptr), intent(out) :: steps
            integer(c_size_t), intent(out) :: count
        end function

        integer(c_int64_t) function c_origin(info, path) bind(C, name='sluice_fortran_origin')
            import
            type(c_ptr), value :: info
            type(c_ptr), intent(out) :: path
        end function
        integer(c_size_t) function c_count(info, list) bind(C, name='sluice_fortran_count')
            import
            type(c_ptr), value :: info
            integer(c_int), value :: list
        end function
        type(item) function c_item(info, list, index) bind(C, name='sluice_fortran_item')
            import
            type(c_ptr), value :: info
            integer(c_int), value :: list
            integer(c_size_t), value :: index
        end function
        type(item) function c_step(steps, index) bind(C, name='sluice_fortran_step')
            import
            type(c_ptr), value :: steps
            integer(c_size_t), value :: index
        end function

        subroutine c_release(info) bind(C, name='sluice_checkpoint_release')
            import
            type(c_ptr), value :: info
        end subroutine
        subroutine c_free_list(steps) bind(C, name='sluice_checkpoint_free_list')
            import
            type(c_ptr), value :: steps
        end subroutine
        integer(c_size_t) function c_strlen(text) bind(C, name='strlen')
            import
            type(c_ptr), value :: text
        end function
    end interface

contains

    subroutine copy_text(from, to)
        type(c_ptr), intent(in) :: from
        character(:), allocatable, intent(out) :: to
        character(kind=c_char), pointer :: letters(:)

        call c_f_pointer(from, letters, [c_strlen(from)])
        allocate (character(size(letters)) :: to)
        if (len(to) > 0) to = transfer(letters, to)
    end subroutine

    ! A text that is too long fills the field, and leaves it without its NUL.
    pure subroutine fill(field, text)
        character(kind=c_char), intent(out) :: field(:)
        character(*), intent(in) :: text
        integer :: length

        length = min(len_trim(text), size(field))
        field = c_null_char
        field(:length) = transfer(text(:length), field, length)
    end subroutine

    ! As with `allocate`, a failure that the caller has not asked about ends the program.
    subroutine conclude(status, stat)
        integer, intent(in) :: status
        integer, intent(out), optional :: stat
        character(:), allocatable :: sentence

        if (present(stat)) then
            stat = min(status, 0)
        else if (status < 0) then
            call copy_text(c_error(), sentence)
            error stop 'sluice: '//sentence
        end if
    end subroutine

    subroutine refuse(status, sentence, stat)
        integer, intent(in) :: status
        character(*), intent(in) :: sentence
        integer, intent(out), optional :: stat

        call c_set_error(sentence//c_null_char)
        call conclude(status, stat)
    end subroutine

    ! Anything that is not an integer gives -1, which no call accepts.
    integer(c_int64_t) function widened(number)
        class(*), intent(in) :: number

        select type (number)
        type is (integer(c_int32_t))
            widened = number
        type is (integer(c_int64_t))
            widened = number
        class default
            widened = -1
        end select
    end function

    type(open_options) function options_of(keep, flags, stripe_size) result(options)
        integer, intent(in), optional :: keep, flags, stripe_size

        options = open_options()
        if (present(keep)) options%keep = keep
        if (present(flags)) options%flags = flags
        if (present(stripe_size)) options%stripe_size = stripe_size
    end function

end module
