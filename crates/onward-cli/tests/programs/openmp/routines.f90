! The routines under their Fortran names. Built with four-byte and with eight-byte integers.
program routines
  use omp_lib
  implicit none
  integer(omp_lock_kind) :: lock
  integer(omp_nest_lock_kind) :: nest
  integer(omp_sched_kind) :: kind
  integer :: chunk, total, length
  character(len=12) :: text

  call omp_set_num_threads(3)
  call omp_set_dynamic(.false.)
  call omp_set_schedule(omp_sched_guided, 5)
  call omp_get_schedule(kind, chunk)
  if (kind /= omp_sched_guided .or. chunk /= 5 .or. omp_get_max_threads() /= 3) stop 1
  call omp_init_lock(lock)
  call omp_init_nest_lock(nest)
  total = 0
  !$omp parallel private(text, length)
  if (.not. omp_in_parallel() .or. omp_get_team_size(1) /= 3) stop 2
  if (omp_get_ancestor_thread_num(1) /= omp_get_thread_num()) stop 3
  call omp_set_nest_lock(nest)
  if (omp_test_nest_lock(nest) /= 2) stop 4
  call omp_unset_nest_lock(nest)
  call omp_unset_nest_lock(nest)
  call omp_set_lock(lock)
  total = total + omp_get_thread_num()
  call omp_unset_lock(lock)
  length = omp_capture_affinity(text, '%0.3N|%{nesting_level}')
  if (length /= 5 .or. text /= '003|1') stop 5
  !$omp end parallel
  call omp_destroy_nest_lock(nest)
  call omp_destroy_lock(lock)
  print '(i0)', total
end program
