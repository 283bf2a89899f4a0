! build: gfortran -g -O2 $SRC -o $OUT
! run: $OUT
! expect: proved:endless-loop
! says: every 2 rounds
! cause: From this start, Newton's method jumps between 0 and 1 for ever.
program oscillates
  implicit none
  real(8) :: x
  x = command_argument_count()
  do while (abs(x**3 - 2 * x + 2) > 1d-12) ! STUCK
    x = x - (x**3 - 2 * x + 2) / (3 * x**2 - 2) ! STUCK
  end do
  print *, x
end program
