! GCC takes its global lock for an atomic update of a complex number. In a `simd` loop every lane
! has an update to make, and in any other only a warp's first lane.
program complex_atomic
  implicit none
  integer, parameter :: n = 4099
  complex(8) :: total(2), terms(n)
  integer :: i

  total = 0
  terms = [(cmplx(i, 1, 8), i = 1, n)]
  !$omp target teams distribute parallel do simd map(total, terms)
  do i = 1, n
    !$omp atomic
    total(2) = total(2) + terms(i)
  end do
  !$omp target teams distribute parallel do schedule(static, 1) map(total, terms)
  do i = 1, n
    !$omp atomic
    total(2) = total(2) + terms(i)
  end do
  if (sum(total) /= cmplx(n * (n + 1), 2 * n, 8)) stop 1
end program
