! Passes a communicator. It is only linked.
program ranks
    use mpi
    use sluice
    implicit none
    type(sluice_checkpoint) :: checkpoint

    call sluice_checkpoint_open(checkpoint, 'store', MPI_COMM_WORLD)
end program
