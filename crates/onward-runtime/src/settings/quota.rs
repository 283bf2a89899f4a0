//! How many cores a container's CPU quota is worth.

/// How many of `cpus` threads can run at once.
///
/// The standard library reads the quota of both versions of cgroups, but caps it by the calling
/// thread's affinity, which a program may have narrowed. That cap is undone here.
pub(super) fn cores_allowed(cpus: u32) -> u32 {
    let allowed = std::thread::available_parallelism().map_or(cpus, |count| count.get() as u32);
    if allowed as usize >= crate::places::cpus::of_thread().len() {
        cpus
    } else {
        allowed
    }
}
