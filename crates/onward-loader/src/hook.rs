//! The audit interface, through which the loader asks the hook about each library.
//!
//! The loader calls these functions with its lock held, or before there is a second thread.

use core::cell::UnsafeCell;
use core::ffi::{CStr, c_char, c_int, c_long, c_uint};

use crate::imports::{self, Object};
use crate::names;
use crate::start::Environment;
use crate::static_tls::Account;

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
    /// The library's object while it is mapped, and otherwise null.
    mapped: *const Object,
    /// Present until the start-up libraries are loaded.
    start_up: Option<(Environment, Account)>,
    has_started: bool,
}

struct UnderLoaderLock(UnsafeCell<State>);

// SAFETY: the loader never calls the hook from two threads at once.
unsafe impl Sync for UnderLoaderLock {}

static STATE: UnderLoaderLock = UnderLoaderLock(UnsafeCell::new(State {
    library: [0; PATH_CAPACITY],
    mapped: core::ptr::null(),
    start_up: None,
    has_started: false,
}));

/// # Safety
/// Only once in each call from the loader.
unsafe fn state() -> &'static mut State {
    // SAFETY: calls from the loader neither overlap nor nest, since the hook never calls it back.
    unsafe { &mut *STATE.0.get() }
}

/// The hook's `DT_INIT`, to which glibc passes the arguments of `main`.
#[cfg_attr(onward_hook, unsafe(no_mangle))]
unsafe extern "C" fn onward_hook_init(
    _: c_int,
    _: *const *const c_char,
    array: *mut *const c_char,
) {
    // SAFETY: the loader calls us with the kernel's array, and `la_activity` drops the environment
    // before the program's first constructor runs.
    let (state, mut environment) = unsafe { (state(), Environment::new(array)) };
    const AUDIT: &[u8] = b"LD_AUDIT=";
    let Some(entry) = environment
        .entries()
        .find(|it| it.to_bytes().starts_with(AUDIT))
    else {
        return;
    };
    let mut modules = entry.to_bytes()[AUDIT.len()..].split(|&byte| byte == b':');
    if let Some(folder) = modules.find_map(|module| module.strip_suffix(names::HOOK.as_bytes())) {
        let path = folder.iter().chain(names::LIBRARY.as_bytes());
        state.library[..PATH_CAPACITY - 1]
            .iter_mut()
            .zip(path)
            .for_each(|(to, &from)| *to = from);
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
    _: *mut usize,
    stage: c_uint,
) -> *const c_char {
    // SAFETY: the loader calls us, with a C string.
    let (state, wanted) = unsafe { (state(), CStr::from_ptr(name).to_bytes()) };
    let search_follows = stage == LA_SER_ORIG && !wanted.contains(&b'/');
    let defer = search_follows && !state.mapped.is_null();
    if defer || state.library[0] == 0 || !names::is_runtime(wanted) {
        return name;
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
        state.mapped = object;
    }
    // After start-up, `dlopen` may yet fail in a way that the program can handle.
    if object.report_missing_import() && !state.has_started {
        imports::refuse_to_run();
    }
    // A restart would take the program out of Valgrind, whose own library comes first.
    if path
        .rsplit(|&byte| byte == b'/')
        .next()
        .is_some_and(|it| it.starts_with(b"vgpreload_"))
    {
        state.start_up = None;
    }
    // The program's own TLS is provided for, and the vDSO has no file.
    if let (Some((environment, account)), true) = (&mut state.start_up, path.contains(&b'/')) {
        account.enter(object.path(), environment);
    }
    // No flags: we audit no symbol bindings, so calls between libraries cost what they always do.
    0
}

/// The cookie is the object's address, since `la_objopen` left it alone.
#[cfg_attr(onward_hook, unsafe(no_mangle))]
unsafe extern "C" fn la_objclose(cookie: &*const Object) -> c_uint {
    // SAFETY: the loader calls us.
    let state = unsafe { state() };
    if state.mapped == *cookie {
        state.mapped = core::ptr::null();
    }
    0
}

#[cfg_attr(onward_hook, unsafe(no_mangle))]
unsafe extern "C" fn la_activity(cookie: &&Object, activity: c_uint) {
    // The cookie is the first object of a namespace. Other audit modules have their own.
    if activity == LA_ACT_CONSISTENT && cookie.path().is_empty() {
        // SAFETY: the loader calls us.
        let state = unsafe { state() };
        state.start_up = None;
        state.has_started = true;
    }
}

#[cfg(onward_hook)]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    crate::x86_64::write_error([b"onward: a bug in the loader hook ended this process\n"]);
    crate::x86_64::exit(125)
}
