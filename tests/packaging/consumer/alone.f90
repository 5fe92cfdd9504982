! Saves an array and restores it, with no MPI.
program alone
    use sluice
    implicit none
    type(sluice_checkpoint) :: checkpoint
    integer, target :: cells(2, 3) = 7

    call sluice_checkpoint_open(checkpoint, 'store')
    call sluice_checkpoint_begin(checkpoint, 1, [sluice_part('cells', cells)])
    call sluice_checkpoint_wait(checkpoint)
    cells = 0
    call sluice_checkpoint_restore(checkpoint, [sluice_part('cells', cells)])
    call sluice_checkpoint_close(checkpoint)
    if (any(cells /= 7)) error stop 'the cells did not come back'
end program
