//! The search of `scripts/fuzz`, which libFuzzer guides by coverage.

use std::cell::Cell;
use std::ffi::{CString, c_char, c_int};
use std::{env, fs, ptr, slice};

type Parser<'a> = dyn FnMut(&[u8]) -> bool + 'a;

unsafe extern "C" {
    /// It ends the process.
    fn LLVMFuzzerRunDriver(
        count: &mut c_int,
        arguments: &mut *const *const c_char,
        test: unsafe extern "C" fn(*const u8, usize) -> c_int,
    ) -> c_int;
}

thread_local! {
    /// Points to a `&mut Parser`.
    static PARSER: Cell<*mut ()> = const { Cell::new(ptr::null_mut()) };
}

/// A panic cannot leave this function, so it aborts, and libFuzzer saves the input.
unsafe extern "C" fn test(input: *const u8, length: usize) -> c_int {
    // SAFETY: libFuzzer lends that many bytes, and calls this only on the thread and within the
    // call of `run`, which has lent its parser.
    unsafe { (*PARSER.get().cast::<&mut Parser>())(slice::from_raw_parts(input, length)) };
    0
}

/// `ONWARD_FUZZ_ARGUMENTS` has libFuzzer's arguments, one a line, of which the first is its corpus.
pub fn run(samples: &[&[u8]], mut accepts: &mut Parser) {
    let lines = env::var("ONWARD_FUZZ_ARGUMENTS").expect("run this through scripts/fuzz");
    let corpus = lines.lines().next().expect("a corpus");
    fs::create_dir_all(corpus).unwrap();
    for (number, sample) in samples.iter().enumerate() {
        fs::write(format!("{corpus}/sample-{number}"), sample).unwrap();
    }
    let words = ["onward-fuzz"].into_iter().chain(lines.lines());
    let words: Vec<_> = words.map(|word| CString::new(word).unwrap()).collect();
    let arguments: Vec<_> = words.iter().map(|word| word.as_ptr()).collect();

    prepare_for_signals();
    PARSER.set(ptr::from_mut(&mut accepts).cast());
    // SAFETY: the arguments are as many C strings as it is told, and outlive the call.
    unsafe {
        LLVMFuzzerRunDriver(
            &mut (arguments.len() as c_int),
            &mut arguments.as_ptr(),
            test,
        )
    };
}

/// libFuzzer notices a hang only if its alarm reaches this thread, so the script has blocked that
/// everywhere. And to save the input after a stack overflow, it needs more room than Rust gives.
fn prepare_for_signals() {
    let room = vec![0_u8; 1 << 20].leak();
    let stack = libc::stack_t {
        ss_sp: room.as_mut_ptr().cast(),
        ss_flags: 0,
        ss_size: room.len(),
    };
    // SAFETY: zeros are an empty set of signals, and the room is never freed.
    unsafe {
        libc::pthread_sigmask(libc::SIG_SETMASK, &std::mem::zeroed(), ptr::null_mut());
        libc::sigaltstack(&stack, ptr::null_mut());
    }
}
