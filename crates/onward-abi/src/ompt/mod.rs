//! OMPT, the standard's interface for tools that live in the program's own process.
//!
//! The runtime reports [events](onward_runtime::tool::Event) that know no ABI. This module finds a
//! tool, turns those events into its callbacks, and answers its questions.

pub(crate) mod callbacks;
pub(crate) mod devices;
mod discovery;
mod events;
mod inquiry;
mod machine;
mod session;

use std::ffi::{CStr, c_char};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use onward_runtime::Thread;
use onward_runtime::tool::{self, Tool};

/// A pointer to an `ompt_data_t`, which may be null.
pub(crate) type Data = *mut u64;

/// An `ompt_function_lookup_t`.
type Lookup = unsafe extern "C" fn(*const c_char) -> *const ();

/// Whether the search for a tool is over, and found none. Until then, the library's thunks record
/// their callers. Relaxed: a thunk that sees it late only records a caller that nobody asks for.
#[unsafe(export_name = "onward_has_no_tool")]
static HAS_NO_TOOL: AtomicBool = AtomicBool::new(false);

fn start() -> bool {
    let has_tool = session::start();
    HAS_NO_TOOL.store(!has_tool, Relaxed);
    has_tool
}

/// Runs when the library is loaded. No tool is started before the program first uses OpenMP.
#[used]
#[unsafe(link_section = ".init_array")]
static REGISTER: extern "C" fn() = {
    extern "C" fn register() {
        discovery::scan();
        let tool = Tool {
            start,
            event: events::dispatch,
            finish: session::finish,
        };
        // SAFETY: an event's callbacks run on its thread, and get only the tool's own words.
        unsafe { tool::register(tool) };
    }
    register
};

/// The address of `name` in `scope`, or zero. A miss is not left for the program's `dlerror` to
/// find.
///
/// The scope is `RTLD_DEFAULT` or `RTLD_NEXT`. `libloading` has neither, and its nearest equivalent
/// would add a `dlopen` to every start-up.
pub(crate) fn symbol(scope: *mut libc::c_void, name: &CStr) -> usize {
    // SAFETY: the scope is one of those two, and the name is a string.
    unsafe {
        let address = libc::dlsym(scope, name.as_ptr());
        if address.is_null() {
            libc::dlerror();
        }
        address as usize
    }
}

entry_points!(
    fn omp_control_tool(command: i32, modifier: i32, argument: usize) -> i32 {
        // The values of `omp_control_tool_result_t`.
        const NO_TOOL: i32 = -2;
        const NO_CALLBACK: i32 = -1;
        const IGNORED: i32 = 1;
        let thread = Thread::current();
        if !session::is_open() {
            return NO_TOOL;
        }
        let Some(callback) = callbacks::CONTROL_TOOL.get() else {
            return NO_CALLBACK;
        };
        // A tool that controls itself from a callback would otherwise recurse without end.
        if thread.in_tool() {
            return IGNORED;
        }
        let (_inside, site) = (thread.inside(), thread.call_site());
        thread.run_tool_code(|| callback(command as u64, modifier as u64, argument, site))
    }

    fn omp_control_tool_(command: &i32, modifier: &i32) -> i32 {
        // SAFETY: it has no preconditions.
        unsafe { omp_control_tool(*command, *modifier, 0) }
    }
);
