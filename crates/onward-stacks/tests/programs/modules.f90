! A module procedure, called from a parallel region, takes an OpenMP lock twice.
module tally
  use omp_lib
  integer(omp_lock_kind) :: locks(3, 0:4)
contains
  subroutine add()
    call omp_set_lock(locks(2, 3)) ! @lock
  end subroutine
end module

program histogram
  use tally
  call omp_init_lock(locks(2, 3))
  print *, "ready"
  flush (6)
  !$omp parallel num_threads(1) ! @region
  call omp_set_lock(locks(2, 3)) ! @first
  call add() ! @add
  !$omp end parallel
end program
