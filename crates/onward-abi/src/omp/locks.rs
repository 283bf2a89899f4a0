//! Simple and nest locks. They take four and eight bytes, which every compiler's types have room
//! for, so C, C++ and Fortran share these routines.

use std::mem::MaybeUninit;

use onward_runtime::tool::Mutex;
use onward_runtime::{Lock, NestLock, Thread};

entry_points!(
    fn omp_init_lock(lock: &mut MaybeUninit<Lock>) {
        Thread::current().init_lock(lock.write(Lock::new()), Mutex::Lock, 0);
    }

    fn omp_init_lock_with_hint(lock: &mut MaybeUninit<Lock>, hint: u32) {
        Thread::current().init_lock(lock.write(Lock::new()), Mutex::Lock, hint);
    }

    fn omp_destroy_lock(lock: &Lock) {
        Thread::current().destroy_lock(lock, Mutex::Lock);
    }

    fn omp_set_lock(lock: &Lock) {
        lock.set(Mutex::Lock, 0);
    }

    fn omp_unset_lock(lock: &Lock) {
        lock.unset(Mutex::Lock);
    }

    fn omp_test_lock(lock: &Lock) -> i32 {
        Thread::current().try_lock(lock).into()
    }

    fn omp_init_nest_lock(lock: &mut MaybeUninit<NestLock>) {
        Thread::current().init_lock(lock.write(NestLock::default()).base(), Mutex::NestLock, 0);
    }

    fn omp_init_nest_lock_with_hint(lock: &mut MaybeUninit<NestLock>, hint: u32) {
        Thread::current().init_lock(
            lock.write(NestLock::default()).base(),
            Mutex::NestLock,
            hint,
        );
    }

    fn omp_destroy_nest_lock(lock: &NestLock) {
        Thread::current().destroy_lock(lock.base(), Mutex::NestLock);
    }

    fn omp_set_nest_lock(lock: &NestLock) {
        Thread::current().lock_nested(lock);
    }

    fn omp_unset_nest_lock(lock: &NestLock) {
        Thread::current().unlock_nested(lock);
    }

    fn omp_test_nest_lock(lock: &NestLock) -> u32 {
        Thread::current().try_lock_nested(lock)
    }
);
