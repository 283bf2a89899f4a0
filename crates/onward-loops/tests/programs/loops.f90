! Loops as gfortran compiles them, with arguments by reference and array expressions. See loops.c.
program loops
  implicit none
  character(40) :: name
  real(8), volatile :: one = 1, result
  call get_command_argument(1, name)
  print '(i0)', 0
  flush (6)
  if (name == 'lost_step') result = advance(one, 2 * one, 1d-20 * one)
  if (name == 'healthy_small_step') result = advance(one, 2 * one, 2.3d-16 * one)
  if (name == 'newton_nan') result = root(sqrt(-one), .false.)
  if (name == 'healthy_iteration_limit') result = root(sqrt(-one), one > 0)
  if (name == 'inner_loops') result = relax(one)
contains
  real(8) function advance(start, end, dt) result(t)
    real(8), intent(in) :: start, end, dt
    t = start
    do while (t < end)
      t = t + dt
    end do
  end function

  real(8) function root(a, limited) result(x)
    real(8), intent(in) :: a
    logical, intent(in) :: limited
    integer(8) :: sweeps
    x = a
    sweeps = 0
    do
      x = (x + a / x) / 2
      sweeps = sweeps + 1
      if (abs(x * x - a) < 1d-12) exit
      if (limited .and. sweeps > 2_8**60) exit
    end do
  end function

  real(8) function relax(gain)
    real(8), intent(in) :: gain
    real(8) :: v(4)
    v = [1, 2, 3, 4] * gain
    do while (maxval(abs(v)) > 1d-6)
      v = v * gain
    end do
    relax = sum(v)
  end function
end program
