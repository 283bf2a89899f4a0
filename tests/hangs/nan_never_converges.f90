! build: gfortran -g -O1 $SRC -o $OUT
! run: $OUT
! expect: named:endless-loop|endless-poll
! cause: The residual is NaN, so the convergence test is never true, while an iteration counter
!   keeps changing and looks like progress.
program newton
  implicit none
  real(8), volatile :: a
  real(8) :: x
  integer(8) :: sweeps
  a = -2.0d0
  x = sqrt(a)
  sweeps = 0
  do while (.not. abs(x * x - a) < 1.0d-12) ! STUCK
    x = 0.5d0 * (x + a / x) ! STUCK
    sweeps = sweeps + 1 ! STUCK
  end do
  print *, x, sweeps
end program
