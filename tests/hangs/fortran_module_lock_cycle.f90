! build: gfortran -g -O2 -fopenmp $SRC -o $OUT
! run: $OUT
! expect: proved:wait-cycle
! says: cell_lock\(1\)
! cause: Two threads each hold the lock of their own cell, and a module procedure asks for the
!   other's.
module cells
  use omp_lib
  implicit none
  integer(omp_lock_kind) :: cell_lock(2)
  real :: mass(2) = 1.0
contains
  subroutine give(to)
    integer, intent(in) :: to
    call omp_set_lock(cell_lock(to)) ! STUCK
    mass(to) = mass(to) + 0.5
    call omp_unset_lock(cell_lock(to))
  end subroutine
end module

program exchange
  use cells
  implicit none
  integer :: me
  call omp_init_lock(cell_lock(1))
  call omp_init_lock(cell_lock(2))
  !$omp parallel num_threads(2) private(me)
  me = omp_get_thread_num() + 1
  call omp_set_lock(cell_lock(me))
  !$omp barrier
  call give(3 - me)
  call omp_unset_lock(cell_lock(me))
  !$omp end parallel
  print *, mass
end program
