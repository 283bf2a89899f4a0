! A module's array, which a routine reaches without a clause, holds what a region's clause mapped.
module field
  real, allocatable :: values(:)
  !$acc declare create(values)
contains
  subroutine double(i)
    !$acc routine seq
    integer, value :: i
    values(i) = 2 * values(i)
  end subroutine
end module

program declared
  use field
  allocate(values(3:9), source=21.0)
  !$acc enter data copyin(values)
  !$acc parallel loop present(values)
  do i = 3, 9
    call double(i)
  end do
  !$acc exit data copyout(values)
  if (any(values /= 42)) stop 1
  deallocate(values)
end program
