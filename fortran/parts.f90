! What a checkpoint is made of: parts of arrays, and small values. None of these types owns memory,
! so they can stand in array constructors, which some compilers do not clean up after.
module sluice_parts
    use, intrinsic :: iso_c_binding
    use sluice_calls, only: c_locate, fill, kind_integer, kind_real, kind_text
    implicit none
    private
    public :: sluice_block, sluice_part, sluice_value

    ! As in binding.h and sluice.h.
    integer, parameter :: most_axes = 15, name_size = 256, text_size = 4096, whole = -1
    integer, parameter :: dtype_bool = 1, dtype_int8 = 2, dtype_int16 = 3, dtype_int32 = 4, &
                          dtype_int64 = 5, dtype_float32 = 12, dtype_float64 = 13, &
                          dtype_complex64 = 14, dtype_complex128 = 15

    ! The default kind, for which the standard has no name before Fortran 2023.
    integer, parameter :: logical32 = 4

    type, bind(C) :: sluice_block
        private
        integer(c_int) :: axes = whole, first_axes = 0, ghost_axes = 0
        integer(c_int64_t) :: global(most_axes) = 0, first(most_axes) = 0, ghosts(most_axes) = 0
    end type

    type, bind(C) :: sluice_part
        private
        character(kind=c_char) :: name(name_size) = c_null_char
        integer(c_int) :: dtype = 0, axes = -1
        type(c_ptr) :: data = c_null_ptr
        integer(c_int64_t) :: extent(most_axes) = 0, stride(most_axes) = 0
        type(sluice_block) :: block
    end type

    type, bind(C) :: sluice_value
        private
        character(kind=c_char) :: name(name_size) = c_null_char
        integer(c_int) :: kind = 0
        integer(c_int64_t) :: integer = 0
        real(c_double) :: real = 0
        character(kind=c_char) :: text(text_size) = c_null_char
    end type

    interface sluice_block
        module procedure block_int32, block_int64
    end interface

    ! The library reaches the array later, by its address. A pointer dummy makes the compiler insist
    ! on a TARGET, where any other would accept a temporary copy.
    interface sluice_part
        module procedure part_int8, part_int16, part_int32, part_int64, part_real32, part_real64, &
            part_complex32, part_complex64, part_bool, part_logical
    end interface

    interface sluice_value
        module procedure value_int32, value_int64, value_real32, value_real64, value_text
    end interface

contains

    type(sluice_block) function block_int64(global, first, ghosts) result(block)
        integer(c_int64_t), intent(in) :: global(:), first(:)
        integer, intent(in), optional :: ghosts(:)

        block%axes = size(global)
        block%first_axes = size(first)
        block%ghost_axes = size(global)
        block%global = reshape(global, [most_axes], pad=[0_c_int64_t])
        block%first = reshape(first, [most_axes], pad=[0_c_int64_t])
        if (present(ghosts)) then
            block%ghost_axes = size(ghosts)
            block%ghosts = reshape(ghosts, [most_axes], pad=[0])
        end if
    end function

    type(sluice_block) function block_int32(global, first, ghosts) result(block)
        integer(c_int32_t), intent(in) :: global(:), first(:)
        integer, intent(in), optional :: ghosts(:)

        block = block_int64(int(global, c_int64_t), int(first, c_int64_t), ghosts)
    end function

    type(sluice_part) function part_int8(name, array, block) result(part)
        integer(c_int8_t), pointer, intent(in) :: array(..)
        integer, parameter :: dtype = dtype_int8
        include 'part.inc'
    end function

    type(sluice_part) function part_int16(name, array, block) result(part)
        integer(c_int16_t), pointer, intent(in) :: array(..)
        integer, parameter :: dtype = dtype_int16
        include 'part.inc'
    end function

    type(sluice_part) function part_int32(name, array, block) result(part)
        integer(c_int32_t), pointer, intent(in) :: array(..)
        integer, parameter :: dtype = dtype_int32
        include 'part.inc'
    end function

    type(sluice_part) function part_int64(name, array, block) result(part)
        integer(c_int64_t), pointer, intent(in) :: array(..)
        integer, parameter :: dtype = dtype_int64
        include 'part.inc'
    end function

    type(sluice_part) function part_real32(name, array, block) result(part)
        real(c_float), pointer, intent(in) :: array(..)
        integer, parameter :: dtype = dtype_float32
        include 'part.inc'
    end function

    type(sluice_part) function part_real64(name, array, block) result(part)
        real(c_double), pointer, intent(in) :: array(..)
        integer, parameter :: dtype = dtype_float64
        include 'part.inc'
    end function

    type(sluice_part) function part_complex32(name, array, block) result(part)
        complex(c_float_complex), pointer, intent(in) :: array(..)
        integer, parameter :: dtype = dtype_complex64
        include 'part.inc'
    end function

    type(sluice_part) function part_complex64(name, array, block) result(part)
        complex(c_double_complex), pointer, intent(in) :: array(..)
        integer, parameter :: dtype = dtype_complex128
        include 'part.inc'
    end function

    type(sluice_part) function part_bool(name, array, block) result(part)
        logical(c_bool), pointer, intent(in) :: array(..)
        integer, parameter :: dtype = dtype_bool
        include 'part.inc'
    end function

    type(sluice_part) function part_logical(name, array, block) result(part)
        logical(logical32), pointer, intent(in) :: array(..)
        integer, parameter :: dtype = dtype_int32
        include 'part.inc'
    end function

    type(sluice_value) function value_int64(name, value) result(made)
        character(*), intent(in) :: name
        integer(c_int64_t), intent(in) :: value

        call fill(made%name, name)
        made%kind = kind_integer
        made%integer = value
    end function

    type(sluice_value) function value_int32(name, value) result(made)
        character(*), intent(in) :: name
        integer(c_int32_t), intent(in) :: value

        made = value_int64(name, int(value, c_int64_t))
    end function

    type(sluice_value) function value_real64(name, value) result(made)
        character(*), intent(in) :: name
        real(c_double), intent(in) :: value

        call fill(made%name, name)
        made%kind = kind_real
        made%real = value
    end function

    type(sluice_value) function value_real32(name, value) result(made)
        character(*), intent(in) :: name
        real(c_float), intent(in) :: value

        made = value_real64(name, real(value, c_double))
    end function

    type(sluice_value) function value_text(name, value) result(made)
        character(*), intent(in) :: name, value

        call fill(made%name, name)
        made%kind = kind_text
        call fill(made%text, value)
    end function

end module
