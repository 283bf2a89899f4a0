! build: gfortran -g -O2 $SRC -o $OUT
! run: $OUT
! expect: outlasts
! cause: Not a hang: the residual is NaN and never converges, but the solver gives up at its limit.
program limited
  implicit none
  real(8) :: a, x
  integer :: sweep
  a = command_argument_count() - 2
  x = sqrt(a)
  do sweep = 1, 400000000
    if (abs(x * x - a) < 1d-12) exit
    x = 0.5d0 * (x + a / x)
  end do
  print *, x, sweep
end program
