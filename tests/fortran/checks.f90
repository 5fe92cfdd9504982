! What the test programs share.
module checks
    use, intrinsic :: iso_fortran_env, only: int64, real64
    use sluice, only: sluice_last_error
    implicit none

    integer, parameter :: ENOENT = 2, EBUSY = 16, EINVAL = 22

contains

    function argument(number) result(word)
        integer, intent(in) :: number
        character(4096) :: word

        call get_command_argument(number, word)
    end function

    subroutine expect(condition, what)
        logical, intent(in) :: condition
        character(*), intent(in) :: what

        if (.not. condition) error stop 'expected: '//what
    end subroutine

    subroutine expect_failure(stat, code, words)
        integer, intent(in) :: stat, code
        character(*), intent(in) :: words
        character(:), allocatable :: sentence

        sentence = sluice_last_error()
        call expect(stat == -code .and. index(sentence, words) > 0, words//', and not: '//sentence)
    end subroutine

    elemental logical function same(one, other)
        real(real64), intent(in) :: one, other

        same = transfer(one, 0_int64) == transfer(other, 0_int64)
    end function

end module
