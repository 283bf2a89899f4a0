//! The audit interface, through which the loader asks the hook about each library.

use core::cell::UnsafeCell;
use core::ffi::{CStr, c_char, c_int, c_long, c_uint};
use core::ptr::{self, NonNull};
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicUsize};

use crate::environment::Environment;
use crate::object::Object;
use crate::static_tls::Account;
use crate::{imports, names, text, x86_64 as system};

/// The first version of the interface has all that we use.
const INTERFACE_VERSION: c_uint = 1;
/// `la_objsearch` is given the name as it was asked for, before any search.
const LA_SER_ORIG: c_uint = 1;
/// `la_activity` says that a set of libraries has been loaded.
const LA_ACT_CONSISTENT: c_uint = 0;
/// The loader skips an entry of `LD_AUDIT` that is longer than 254 bytes, and the library's name is
/// a few bytes longer than the hook's.
const PATH_CAPACITY: usize = 256 + names::LIBRARY.len();

struct State {
    /// The path of Onward's library, padded with NULs. Empty if the hook cannot tell where it is.
    library: [u8; PATH_CAPACITY],
    /// Present until the start-up libraries are loaded.
    start_up: Option<(Environment, Account)>,
}

// `exit` calls `la_objclose` and `la_activity` without the loader's lock, so what they touch is
// atomic. Relaxed is enough: nothing is read through these, and the lock orders all other uses.
/// The address of the library's object while it is mapped, and otherwise zero.
static MAPPED: AtomicUsize = AtomicUsize::new(0);
static HAS_STARTED: AtomicBool = AtomicBool::new(false);

struct UnderLoaderLock(UnsafeCell<State>);

// SAFETY: it is only used with the loader's lock held, or before there is a second thread.
unsafe impl Sync for UnderLoaderLock {}

static STATE: UnderLoaderLock = UnderLoaderLock(UnsafeCell::new(State {
    library: [0; PATH_CAPACITY],
    start_up: None,
}));

/// # Safety
/// Only once in a call from the loader, which holds its lock or has not started the program.
unsafe fn state() -> &'static mut State {
    // SAFETY: calls from the loader neither overlap nor nest, since the hook never calls it back.
    unsafe { &mut *STATE.0.get() }
}

/// The hook's `DT_INIT`, to which glibc passes the arguments of `main`.
#[cfg_attr(onward_hook, unsafe(no_mangle))]
unsafe extern "C" fn onward_hook_init(
    _count: c_int,
    arguments: &Option<NonNull<c_char>>,
    array: *mut *const c_char,
) {
    // SAFETY: the loader calls us with the kernel's array, and `la_activity` drops the environment
    // before the program's first constructor runs.
    let (state, mut environment) = unsafe { (state(), Environment::new(array)) };
    if let Some(folder) = environment.hook_folder() {
        let path = folder.iter().chain(names::LIBRARY.as_bytes());
        state.library[..PATH_CAPACITY - 1]
            .iter_mut()
            .zip(path)
            .for_each(|(to, &from)| *to = from);
    }
    // SAFETY: the first argument, if there is one, is a C string.
    let program = arguments.map_or(c"", |first| unsafe { CStr::from_ptr(first.as_ptr()) });
    // Valgrind has glibc free its own memory at exit, which under any audit module is reported as
    // invalid frees. A restart would also take the program out of Valgrind.
    if text::file_name(program.to_bytes()).starts_with(b"valgrind") {
        environment.remove_hook();
    }
    let account = Account::open(&mut environment);
    state.start_up = Some((environment, account));
}

#[cfg_attr(onward_hook, unsafe(no_mangle))]
extern "C" fn la_version(_offered: c_uint) -> c_uint {
    INTERFACE_VERSION
}

/// Answers a request for any OpenMP runtime with Onward's library.
///
/// The first request is answered at once, so that the link map has the library's true path. Later
/// ones are answered when the loader has made a path of the name: only then does it note the name
/// as one more of the library's, and without that its check of symbol versions fails an assertion.
#[cfg_attr(onward_hook, unsafe(no_mangle))]
unsafe extern "C" fn la_objsearch(
    name: *const c_char,
    requester: &&Object,
    stage: c_uint,
) -> *const c_char {
    // SAFETY: the loader calls us, with a C string.
    let (state, wanted) = unsafe { (state(), CStr::from_ptr(name)) };
    if state.library[0] == 0 || !names::is_runtime(wanted.to_bytes()) {
        return name;
    }
    if stage == LA_SER_ORIG && MAPPED.load(Relaxed) != 0 {
        if !wanted.to_bytes().contains(&b'/') {
            return name;
        }
        // A path is not searched for, so there will be no later stage.
        if requester.needed_versions().any(|it| it.file == wanted) {
            system::write_error([
                b"onward: cannot stand in for ",
                text::printable(wanted.to_bytes()),
                b", a second OpenMP runtime that a library names by its path\n",
                imports::KEEP_OWN_RUNTIME,
            ]);
            return ptr::null();
        }
    }
    state.library.as_ptr().cast()
}

/// Hears of each object when it is mapped, before it is relocated.
#[cfg_attr(onward_hook, unsafe(no_mangle))]
unsafe extern "C" fn la_objopen(object: &Object, _namespace: c_long, _: *mut usize) -> c_uint {
    // SAFETY: the loader calls us.
    let state = unsafe { state() };
    let path = object.path().to_bytes();
    if path.ends_with(names::LIBRARY.as_bytes()) {
        MAPPED.store(&raw const *object as usize, Relaxed);
    }
    match imports::missing_versioned(object) {
        // The `dlopen` may yet fail, in a way that the program can handle.
        Some(missing) if HAS_STARTED.load(Relaxed) => missing.report(),
        Some(missing) => missing.refuse_to_run(),
        None => {}
    }
    // The program's own TLS is provided for, and the vDSO has no file.
    if let (Some((environment, account)), true) = (&mut state.start_up, path.contains(&b'/')) {
        account.enter(object, environment);
    }
    // No flags: we audit no symbol bindings, so calls between libraries cost what they always do.
    0
}

/// The cookie is the object's address, since `la_objopen` left it alone.
#[cfg_attr(onward_hook, unsafe(no_mangle))]
extern "C" fn la_objclose(cookie: &usize) -> c_uint {
    let _ = MAPPED.compare_exchange(*cookie, 0, Relaxed, Relaxed);
    0
}

#[cfg_attr(onward_hook, unsafe(no_mangle))]
unsafe extern "C" fn la_activity(cookie: &&Object, activity: c_uint) {
    // The cookie is the first object of a namespace. Other audit modules have their own.
    let is_consistent = activity == LA_ACT_CONSISTENT && cookie.path().is_empty();
    if is_consistent && !HAS_STARTED.swap(true, Relaxed) {
        // SAFETY: the loader calls us, before the program has run.
        unsafe { state() }.start_up = None;
    }
}

#[cfg(onward_hook)]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    system::write_error([b"onward: a bug in the loader hook ended this process\n"]);
    // The status with which `onward` says that it has failed.
    system::exit(125)
}
