//! The audit interface, through which the loader asks the hook about each library.

use core::cell::UnsafeCell;
use core::ffi::{CStr, c_char, c_int, c_long, c_uint};
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicUsize};

use crate::binding::Binder;
use crate::environment::Environment;
use crate::libomptarget::StandIn;
use crate::object::Object;
use crate::restart::Changes;
use crate::search::Search;
use crate::static_tls::TlsBudget;
use crate::{imports, names, recording, restart, text};

/// `la_objsearch` is given the name as it was asked for, before any search.
const LA_SER_ORIG: c_uint = 1;
/// `la_activity` says that a set of libraries has been loaded.
const LA_ACT_CONSISTENT: c_uint = 0;
/// The namespace of the program, as opposed to those of `dlmopen`.
const LM_ID_BASE: c_long = 0;
/// The version of the audit interface that glibc 2.35 brought. RHEL 8's and 9's have it too.
const SECOND_INTERFACE: c_uint = 2;

// onward-link reads this from the library, and links it into the hook.
unsafe extern "C" {
    /// The library needs glibc 2.N, for this N.
    safe static onward_library_glibc: usize;
}

struct State {
    search: Search,
    stand_in: StandIn,
    /// The loader offers only the first version of the audit interface.
    is_old_loader: bool,
    /// Present if calls between libraries need its help.
    binder: Option<Binder>,
    /// Present until the start-up libraries are loaded.
    start_up: Option<(Environment, TlsBudget)>,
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
    search: Search::OFF,
    stand_in: StandIn::OFF,
    is_old_loader: false,
    binder: None,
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
    arguments: *mut *const c_char,
    variables: *mut *const c_char,
) {
    // SAFETY: the loader calls us with the kernel's arrays, and `la_activity` drops the environment
    // before the program's first constructor runs.
    let (state, mut environment) = unsafe { (state(), Environment::new(arguments, variables)) };
    let changes = restart::finish(&mut environment).unwrap_or_default();
    if environment.enters_container() {
        restart::without_hook(&mut environment);
    }
    // Tools that bundle a program copy the libraries that `ldd` lists.
    if let Some(folder) = environment.onward_folder()
        && !environment.is_listing()
    {
        state.search = Search::new(folder);
        state.search.keeps_runtime = changes.keeps_runtime;
        if !changes.keeps_libomptarget {
            state.stand_in = StandIn::new(&environment);
        }
    }
    // Valgrind has glibc free its own memory at exit, which under any audit module is reported as
    // invalid frees. A restart would also take the program out of Valgrind.
    if environment.program_name().starts_with(b"valgrind") {
        environment.remove_hook();
    }
    state.start_up = Some((environment, TlsBudget::new(changes.added_tls)));
}

#[cfg_attr(onward_hook, unsafe(no_mangle))]
unsafe extern "C" fn la_version(offered: c_uint) -> c_uint {
    // SAFETY: the loader calls us, before the program has run.
    let state = unsafe { state() };
    state.is_old_loader = offered < SECOND_INTERFACE;
    if let (true, Some((environment, _))) = (state.is_old_loader, &state.start_up)
        && !environment.has_other_auditors()
    {
        state.binder = Binder::new();
    }
    crate::arch::audit_version(offered)
}

/// Answers a request for any OpenMP runtime with Onward's library.
#[cfg_attr(onward_hook, unsafe(no_mangle))]
unsafe extern "C" fn la_objsearch(
    name: *const c_char,
    requester: &&Object,
    stage: c_uint,
) -> *const c_char {
    // SAFETY: the loader calls us, with a C string.
    let (state, wanted) = unsafe { (state(), CStr::from_ptr(name)) };
    let answer = if stage == LA_SER_ORIG {
        let is_mapped = MAPPED.load(Relaxed) != 0;
        let runtime = state.search.answer_name(wanted, requester, is_mapped);
        runtime.or_else(|| state.stand_in.answer(wanted, &state.search))
    } else {
        // SAFETY: the loader is still searching for the name that it showed us last.
        unsafe { state.search.answer_path(wanted) }
    };
    answer.unwrap_or(name)
}

/// Hears of each object when it is mapped, before it is relocated.
#[cfg_attr(onward_hook, unsafe(no_mangle))]
unsafe extern "C" fn la_objopen(link_map: *mut Object, namespace: c_long, _: *mut usize) -> c_uint {
    // SAFETY: the loader calls us.
    let (state, object) = unsafe { (state(), &*link_map) };
    if object
        .path()
        .to_bytes()
        .ends_with(names::LIBRARY.as_bytes())
    {
        MAPPED.store(&raw const *object as usize, Relaxed);
    }
    state.check_imports(object);
    state.check_offload(object);
    let changes = state.changes();
    state.binder.take_if(|_| object.has_audit_module());
    // SAFETY: the loader has just mapped the object.
    let at_load = (state.binder.as_mut()).and_then(|binder| unsafe { binder.open(object) });
    if let Some((environment, budget)) = &mut state.start_up
        && namespace == LM_ID_BASE
    {
        let lacks_tunable = || restart::has_tls_tunable(object.path()) != Some(true);
        if is_too_old_libc(object)
            || state.is_old_loader && budget.added > 0 && object.is_loader() && lacks_tunable()
        {
            restart::without_hook(environment);
            state.search = Search::OFF;
        }
        // SAFETY: `la_activity` drops the budget once the start-up libraries are relocated.
        unsafe { budget.enter(object, at_load, changes, environment) };
    }
    if let Some(folder) = state.search.folder().filter(|_| namespace == LM_ID_BASE) {
        // SAFETY: the loader has just mapped the object.
        unsafe { recording::open(link_map, folder) };
    }
    // No flags: we audit no symbol bindings, so calls between libraries cost what they always do.
    0
}

impl State {
    /// What a restart has to carry over.
    fn changes(&self) -> Changes {
        Changes {
            added_tls: self.start_up.as_ref().map_or(0, |(_, budget)| budget.added),
            keeps_runtime: self.search.keeps_runtime,
            keeps_libomptarget: self.stand_in.is_refused(),
        }
    }

    /// Leaves the process its libomptarget if the object needs what the stand-in lacks, unless it is
    /// too late for that.
    fn check_offload(&mut self, object: &Object) -> Option<()> {
        let obstacle = self.stand_in.consider(object, &self.search)?;
        if !self.stand_in.is_given() {
            obstacle.report_own_library(object);
            self.stand_in.refuse();
        } else if let Some((environment, _)) = &self.start_up {
            obstacle.report_own_library(object);
            let changes = Changes {
                keeps_libomptarget: true,
                ..self.changes()
            };
            restart::with(changes, environment);
            obstacle.refuse_to_run(object);
        } else {
            obstacle.report(object);
        }
        Some(())
    }

    /// Leaves the process its own runtime if the object needs what Onward's lacks, unless it is too
    /// late for that. An object is mapped before the libraries that it needs are searched for.
    fn check_imports(&mut self, object: &Object) -> Option<()> {
        let missing = imports::missing(object)?;
        self.search.library()?;
        if MAPPED.load(Relaxed) == 0 && !self.stand_in.is_given() {
            missing.report_own_runtime();
            self.search.keeps_runtime = true;
        } else if let Some((environment, _)) = &self.start_up {
            missing.report_own_runtime();
            let changes = Changes {
                keeps_runtime: true,
                ..self.changes()
            };
            restart::with(changes, environment);
            missing.refuse_to_run();
        } else {
            // The `dlopen` may yet fail, in a way that the program can handle.
            missing.report();
        }
        Some(())
    }
}

/// Whether the object is a glibc on which Onward cannot run. A program may bring its own.
fn is_too_old_libc(object: &Object) -> bool {
    object.is_libc()
        && !object
            .defined_versions()
            .filter_map(|version| version.to_bytes().strip_prefix(b"GLIBC_2."))
            .any(|minor| text::leading_number(minor).0 >= onward_library_glibc)
}

/// The cookie is the object's address, since `la_objopen` left it alone.
#[cfg_attr(onward_hook, unsafe(no_mangle))]
extern "C" fn la_objclose(cookie: &usize) -> c_uint {
    let _ = MAPPED.compare_exchange(*cookie, 0, Relaxed, Relaxed);
    recording::close(*cookie);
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
    use crate::system;

    system::write_error([b"onward: a bug in the loader hook ended this process\n"]);
    // The status with which `onward` says that it has failed.
    system::exit(125)
}
