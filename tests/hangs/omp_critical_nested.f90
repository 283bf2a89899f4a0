! build: gfortran -g -O1 -fopenmp $SRC -o $OUT
! run: $OUT
! expect: proved:self-deadlock
! system: named:*
! cause: A routine called inside the critical section named tally enters a critical section of the
!   same name.
subroutine count_overflow(overflows)
  implicit none
  integer, intent(inout) :: overflows
  !$omp critical (tally) ! STUCK
  overflows = overflows + 1
  !$omp end critical (tally)
end subroutine

program histogram
  implicit none
  integer :: i, total, overflows
  total = 0
  overflows = 0
  !$omp parallel do num_threads(4)
  do i = 1, 400
    !$omp critical (tally)
    total = total + 1
    if (total == 10) call count_overflow(overflows)
    !$omp end critical (tally)
  end do
  print *, total, overflows
end program
