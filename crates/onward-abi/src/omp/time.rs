//! The clock.

type ClockQuery = unsafe extern "C" fn(libc::clockid_t, *mut libc::timespec) -> libc::c_int;

fn seconds(query: ClockQuery) -> f64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: both queries only write one `timespec`.
    unsafe { query(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9
}

entry_points!(
    fn omp_get_wtime() -> f64 {
        seconds(libc::clock_gettime)
    }

    fn omp_get_wtick() -> f64 {
        seconds(libc::clock_getres)
    }
);
