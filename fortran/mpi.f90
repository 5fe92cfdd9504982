! An object of its own, so that only a program that passes a communicator needs MPI to link.
submodule(sluice) sluice_mpi
    implicit none
contains

    module procedure open_mpi
        call conclude(c_open_mpi(trim(directory)//c_null_char, comm, &
                                 options_of(keep, flags, stripe_size), checkpoint%handle), stat)
    end procedure

    module procedure open_mpi_f08
        call open_mpi(checkpoint, directory, comm%MPI_VAL, keep, flags, stripe_size, stat)
    end procedure

end submodule
