! test-fortran TEST DIRECTORY: the module in one process. This program is linked without MPI.
program alone
    use, intrinsic :: iso_c_binding
    use, intrinsic :: iso_fortran_env
    use checks
    use sluice
    implicit none

    type(sluice_checkpoint) :: checkpoint
    integer :: stat

    call sluice_checkpoint_open(checkpoint, argument(2), keep=2)
    select case (argument(1))
    case ('types')
        call types_and_ranks()
    case ('ghosts')
        call ghosts_and_sections()
    case ('values')
        call values()
    case ('mistakes')
        call mistakes()
    case ('steps')
        call steps()
    case ('flags')
        call flags()
    case ('unasked')
        call sluice_checkpoint_restore(checkpoint)
    case default
        error stop 'there is no such test'
    end select
    call sluice_checkpoint_close(checkpoint)

contains

    subroutine save(step, parts)
        integer, intent(in) :: step
        type(sluice_part), intent(in) :: parts(:)

        call sluice_checkpoint_begin(checkpoint, step, parts)
        call sluice_checkpoint_wait(checkpoint)
    end subroutine

    subroutine types_and_ranks()
        type :: state
            integer(int8) :: a(3) = 0
            integer(int16) :: b(2, 3) = 0
            integer(int32) :: c = 0
            integer(int64) :: d(2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 3) = 0
            real(real32) :: e(2) = 0
            real(real64) :: f(0, 4) = 0
            complex(real32) :: g(2) = 0
            complex(real64) :: h = 0
            logical(c_bool) :: i(2) = .false.
            logical :: j(2) = .false.
        end type
        character(10), parameter :: dtypes(10) = [character(10) :: 'int8', 'int16', 'int32', &
            'int64', 'float32', 'float64', 'complex64', 'complex128', 'bool', 'int32']
        type(state), target :: s
        type(state) :: saved
        type(sluice_part) :: parts(10)
        type(sluice_info) :: info
        integer :: k

        saved = state(a=int([1, -2, 3], int8), b=reshape(int([(k, k=1, 6)], int16), [2, 3]), c=7, &
                      e=[1.5, 2.5], g=[(1, 2), (3, 4)], h=(5, 6), &
                      i=[.true._c_bool, .false._c_bool], j=[.false., .true.])
        saved%d = reshape([(2_int64**40 + k, k=1, 6)], shape(s%d))
        s = saved
        parts = [sluice_part('a', s%a), sluice_part('b', s%b), sluice_part('c', s%c), &
                 sluice_part('d', s%d), sluice_part('e', s%e), sluice_part('f', s%f), &
                 sluice_part('g', s%g), sluice_part('h', s%h), sluice_part('i', s%i), &
                 sluice_part('j  ', s%j)]
        call save(1, parts)
        s = state()
        call sluice_checkpoint_restore(checkpoint, parts, info)
        call expect(all(s%a == saved%a) .and. all(s%b == saved%b) .and. s%c == 7 .and. &
                    all(s%d == saved%d), 'the integers')
        call expect(sum(abs(s%e - saved%e) + abs(s%g - saved%g)) + abs(s%h - saved%h) <= 0, &
                    'the reals')
        call expect(all((s%i .eqv. saved%i) .and. (s%j .eqv. saved%j)), 'the logicals')
        call expect(all([(info%arrays(k)%dtype == dtypes(k), k=1, 10)]), 'the dtypes')
        call expect(all(info%arrays(2)%shape == [2, 3]) .and. info%arrays(2)%fortran_order .and. &
                    size(info%arrays(3)%shape) == 0 .and. len(info%arrays(10)%name) == 1, 'arrays')
    end subroutine

    subroutine ghosts_and_sections()
        integer, target :: whole(6, 5, 4), left(-1:4, 0:6, 4), right(9, 7, 3, 4), back(8, 9, 4)
        integer :: expected(8, 9, 4), k

        whole = reshape([(k, k=1, size(whole))], shape(whole))
        left = -1
        left(1:2, 1:5, :) = whole(1:2, :, :)
        right = -1
        right(3:6, 2:6, 2, :) = whole(3:6, :, :)
        call save(1, [sluice_part('u', left, sluice_block([6, 5, 4], [1, 1, 1], [2, 1, 0])), &
                      sluice_part('u', right(3:6, 2:6, 2, :), sluice_block([6, 5, 4], [3, 1, 1]))])
        expected = -2
        expected(1:5, 3:3, 2:3) = whole(2:6, 5:5, 3:4)
        expected(6:6, 1:9:4, 4:4) = whole(6:6, 1:3, 1:1)
        back = -2
        call sluice_checkpoint_restore(checkpoint, [ &
            sluice_part('u', back(1:5, 3:3, 2:3), sluice_block([6, 5, 4], [2, 5, 3])), &
            sluice_part('u', back(6:6, 1:9:4, 4:4), sluice_block([6, 5, 4], [6, 1, 1]))])
        call expect(all(back == expected), 'only the sections')
        back = -2
        call sluice_checkpoint_restore(checkpoint, [sluice_part('u', back, &
            sluice_block(int([6, 5, 4], int64), int([1, 1, 1], int64), [1, 2, 0]))])
        call expect(all(back(2:7, 3:7, :) == whole) .and. count(back /= -2) == size(whole), &
                    'only the inner cells')
    end subroutine

    subroutine values()
        type(sluice_info) :: info
        character(:), allocatable :: text
        integer, target :: small
        integer(int64) :: large
        real(real32) :: single
        real(real64) :: double

        small = 0
        call sluice_checkpoint_begin(checkpoint, 2_int64**33, [sluice_part('n', small)], &
            [sluice_value('small', -3), sluice_value('large', 2_int64**40), &
             sluice_value('single', 0.1), sluice_value('double', 0.1_real64), &
             sluice_value('text', repeat('ab', 2047)//'c  '), sluice_value('none', '')])
        call sluice_checkpoint_wait(checkpoint)
        call sluice_checkpoint_restore(checkpoint, info=info)
        call info%get('small', small)
        call info%get('large', large)
        call info%get('single', single)
        call info%get('double', double)
        call info%get('text', text)
        call expect(info%step == 2_int64**33 .and. small == -3 .and. large == 2_int64**40 .and. &
                    abs(single - 0.1) <= 0 .and. same(double, 0.1_real64), 'the numbers')
        call expect(len(text) == 4095 .and. text(4093:) == 'abc', 'the text')
        call info%get('none', text)
        call expect(len(text) == 0, 'no text')
        call info%get('large', small, stat)
        call expect_failure(stat, EINVAL, 'does not fit')
        call info%get('small', double, stat)
        call expect_failure(stat, ENOENT, "no real value 'small'")
    end subroutine

    subroutine refused(part, words)
        type(sluice_part), intent(in) :: part
        character(*), intent(in) :: words

        call sluice_checkpoint_begin(checkpoint, 1, [part], stat=stat)
        call expect_failure(stat, EINVAL, words)
    end subroutine

    subroutine mistakes()
        type :: cell
            real :: mass = 0, heat = 0
        end type
        type(cell), target :: cells(3)
        real, target :: u(4, 3)
        real, allocatable, target :: absent(:)
        type(sluice_part) :: unset
        type(sluice_checkpoint) :: second
        type(sluice_info) :: info

        u = 0
        call refused(sluice_part('u', u, sluice_block([4, 3], [0, 1])), 'index 0 on axis 1')
        call refused(sluice_part('u', u, sluice_block([4, 3], [1, 2])), 'axis 2 do not lie in 1:3')
        call refused(sluice_part('u', u, sluice_block([4, 3], [1, 1], [0, 2])), '2 ghost cells')
        call refused(sluice_part('u', u, sluice_block([4, 3], [1, 1], [1])), '1 ghost widths')
        call refused(sluice_part('u', u, sluice_block([12], [1])), 'has 2 axes')
        call refused(sluice_part('u', u, sluice_block([5, 3], [1, 1])), "'u'")
        call refused(sluice_part('u', u(2, :)), 'skips or reverses')
        call refused(sluice_part('u', u(:, 3:1:-1)), 'skips or reverses')
        call refused(sluice_part('u', cells%heat), 'skips or reverses')
        call refused(sluice_part('u', absent), 'not allocated')
        call refused(sluice_part(repeat('n', 256), u), 'longer than 255')
        call refused(unset, 'never given')
        call sluice_checkpoint_begin(checkpoint, 1.5, [sluice_part('u', u)], stat=stat)
        call expect_failure(stat, EINVAL, 'a step')
        call sluice_checkpoint_begin(checkpoint, 1, [sluice_part('u', u)], &
                                     [sluice_value('long', repeat('x', 4096))], stat=stat)
        call expect_failure(stat, EINVAL, 'a text 4095')
        call sluice_checkpoint_open(checkpoint, argument(2), stat=stat)
        call expect_failure(stat, EINVAL, 'open already')
        call sluice_checkpoint_open(second, argument(2), stat=stat)
        call expect_failure(stat, EBUSY, '')
        call sluice_checkpoint_wait(second, stat)
        call expect_failure(stat, EINVAL, 'not open')

        call sluice_checkpoint_restore(checkpoint, [sluice_part('u', u)], info)
        call expect(info%fresh_start .and. info%step == 0, 'a fresh start')
        call save(1, [sluice_part('u', u)])
        call sluice_checkpoint_restore(checkpoint, [sluice_part('u', u(:, :2))], info, stat=stat)
        call expect(stat < 0 .and. .not. info%fresh_start, 'a failure, and no fresh start')
        call sluice_checkpoint_restore(checkpoint, step=-1, stat=stat)
        call expect_failure(stat, EINVAL, 'a step')
    end subroutine

    subroutine steps()
        integer, target :: n
        type(sluice_step), allocatable :: found(:)
        logical :: done
        integer :: step

        do step = 1, 4
            n = step
            call save(step, [sluice_part('n', n)])
            if (step == 1) call sluice_checkpoint_protect(checkpoint, step)
        end do
        call sluice_checkpoint_list(argument(2), found)
        call expect(size(found) == 3, 'three steps')
        call expect(all(found%step == [1, 3, 4]) .and. all(found%size > 0) .and. &
                    all(found%is_protected .eqv. [.true., .false., .false.]), 'their fields')
        call sluice_checkpoint_restore(checkpoint, [sluice_part('n', n)], path=found(1)%path)
        call expect(n == 1, 'the file')
        call sluice_checkpoint_restore(checkpoint, [sluice_part('n', n)], step=3)
        call expect(n == 3, 'the step')
        call sluice_checkpoint_protect(checkpoint, 1, .false.)
        call sluice_checkpoint_begin(checkpoint, 5, [sluice_part('n', n)])
        done = .false.
        do while (.not. done)
            call sluice_checkpoint_test(checkpoint, done, timeout_ms=10)
        end do
        call sluice_checkpoint_list(argument(2), found)
        call expect(found(1)%step > 1 .and. found(size(found))%step == 5, 'no more protection')
        call sluice_checkpoint_list(trim(argument(2))//'/absent', found, stat)
        call expect(stat == -ENOENT .and. size(found) == 0, 'no list')
    end subroutine

    subroutine flags()
        integer, target :: n
        type(sluice_checkpoint) :: other
        type(sluice_info) :: info
        integer :: step
        ! ThreadSanitizer objects to the order of the locks in gfortran's own `open`.
        interface
            integer(c_int) function truncate(path, length) bind(C)
                import
                character(kind=c_char), intent(in) :: path(*)
                integer(c_long), value :: length
            end function
        end interface

        do step = 1, 2
            n = step
            call save(step, [sluice_part('n', n)])
        end do
        call sluice_checkpoint_restore(checkpoint, info=info)
        call expect(truncate(info%path//c_null_char, 0_c_long) == 0, 'an empty file')
        call sluice_checkpoint_open(other, argument(2), &
            flags=SLUICE_CHECKPOINT_READ_ONLY + SLUICE_CHECKPOINT_FALL_BACK + SLUICE_CACHED)
        call sluice_checkpoint_restore(other, [sluice_part('n', n)], info)
        call expect(n == 1 .and. index(info%skipped(1)%text, '2.ckpt') > 0, 'the step before')
        call sluice_checkpoint_close(other)
        call sluice_checkpoint_open(other, argument(2), stat=stat, &
                                    flags=SLUICE_CHECKPOINT_SNAPSHOT + SLUICE_CHECKPOINT_IN_PLACE)
        call expect_failure(stat, EINVAL, '')
        call sluice_checkpoint_open(other, argument(2), stat=stat, &
                                    flags=SLUICE_CACHED + SLUICE_DIRECT)
        call expect_failure(stat, EINVAL, '')
        call sluice_checkpoint_open(other, argument(2), stripe_size=5, stat=stat)
        call expect_failure(stat, EINVAL, 'stripe')
    end subroutine

end program
