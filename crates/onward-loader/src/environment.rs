//! The arguments, environment and auxiliary vector that the kernel put on the process's stack,
//! before the C library has taken them over.

use core::ffi::{CStr, c_char};
use core::{mem, ptr, slice};

use crate::memory_layout::MemoryLayout;
use crate::{containers, names, text};

const AUDIT: &[u8] = b"LD_AUDIT=";

// Tags of the auxiliary vector, from `<elf.h>`.
const AT_NULL: usize = 0;
const AT_IGNORE: usize = 1;
const AT_BASE: usize = 7;
const AT_EXECFN: usize = 31;

/// What the process was started with.
pub struct Environment {
    /// The program's `argv`, without its null pointer.
    arguments: &'static [*const c_char],
    /// The `NAME=value` strings, which become the program's `environ`. Programs may write to the
    /// strings, and some find the auxiliary vector just past the array's null pointer.
    variables: &'static mut [*const c_char],
    auxiliary: &'static mut [[usize; 2]],
}

impl Environment {
    /// # Safety
    /// Both arrays must be those on the process's stack. No code of the program may run while the
    /// result lives.
    pub unsafe fn new(arguments: *mut *const c_char, variables: *mut *const c_char) -> Self {
        // SAFETY: both arrays end with a null pointer, the auxiliary vector follows the second, and
        // nobody else is using them.
        unsafe {
            let variables = terminated(variables, |variable| variable.is_null());
            let auxiliary = variables.as_mut_ptr_range().end.add(1).cast();
            Self {
                arguments: terminated(arguments, |argument| argument.is_null()),
                variables,
                auxiliary: terminated(auxiliary, |&[tag, _]: &[usize; 2]| tag == AT_NULL),
            }
        }
    }

    /// The last part of the program's `argv[0]`.
    pub fn program_name(&self) -> &'static [u8] {
        let first = strings(self.arguments).next().unwrap_or_default();
        text::file_name(first.to_bytes())
    }

    /// Whether the loader was run as a command, as in `ld.so ./app`. The kernel has then mapped no
    /// interpreter.
    pub fn is_loader_command(&self) -> bool {
        self.auxiliary.contains(&[AT_BASE, 0])
    }

    /// The arguments that the kernel passed. They are the program's, unless the loader was run as a
    /// command and has taken its own off the front.
    pub fn command_line(&self) -> Option<impl Iterator<Item = &'static CStr> + Clone> {
        let (line, arguments) = if self.is_loader_command() {
            (MemoryLayout::read()?.arguments(), &[][..])
        } else {
            (&[][..], self.arguments)
        };
        let words = line.split_inclusive(|&byte| byte == 0);
        let words = words.filter_map(|word| CStr::from_bytes_with_nul(word).ok());
        Some(words.chain(strings(arguments)))
    }

    /// Whether the program starts its command in a container.
    pub fn enters_container(&self) -> bool {
        let path = self.executed_path().unwrap_or_default();
        containers::is_launcher(path.to_bytes(), strings(self.arguments).map(CStr::to_bytes))
    }

    /// Whether the user has asked the loader for a profile, or for another audit module.
    pub fn has_other_auditors(&self) -> bool {
        let is_other = |module: &[u8]| !module.is_empty() && !names::is_audit_module(module);
        self.list(AUDIT).any(is_other) || self.value(b"LD_PROFILE=").is_some()
    }

    /// The kind of device that the user has asked for, or nothing.
    pub fn device(&self) -> &'static [u8] {
        self.value(b"ONWARD_DEVICE=").unwrap_or_default()
    }

    /// Whether the loader will only list the program's libraries, as it does for `ldd`.
    pub fn is_listing(&self) -> bool {
        let has_option = self.command_line().is_some_and(|line| {
            let for_loader = line.clone().count().saturating_sub(self.arguments.len());
            line.take(for_loader).any(|word| word == c"--list")
        });
        has_option || self.value(b"LD_TRACE_LOADED_OBJECTS=").is_some()
    }

    /// The path that was given to `execve`.
    pub fn executed_path(&self) -> Option<&'static CStr> {
        let [_, path] = self.auxiliary.iter().find(|[tag, _]| *tag == AT_EXECFN)?;
        // SAFETY: the entry points to a C string that lasts as long as the process.
        Some(unsafe { CStr::from_ptr(*path as *const c_char) })
    }

    /// Changes what `getauxval(AT_EXECFN)` returns.
    pub fn set_executed_path(&mut self, path: &'static CStr) {
        if let Some([_, value]) = self.auxiliary.iter_mut().find(|[tag, _]| *tag == AT_EXECFN) {
            *value = path.as_ptr() as usize;
        }
    }

    /// Every variable, in order.
    pub fn variables(&self) -> impl DoubleEndedIterator<Item = &'static CStr> + Clone {
        strings(self.variables)
    }

    /// `prefix` is a variable's name and `=`.
    fn value(&self, prefix: &[u8]) -> Option<&'static [u8]> {
        self.variables()
            .find_map(|variable| variable.to_bytes().strip_prefix(prefix))
    }

    /// The items of a list with colons. `prefix` is its variable's name and `=`.
    pub fn list(&self, prefix: &[u8]) -> impl Iterator<Item = &'static [u8]> + Clone + use<> {
        let value = self.value(prefix).unwrap_or_default();
        value.split(|&byte| byte == b':')
    }

    /// The folder of Onward's files, with its last slash.
    pub fn onward_folder(&self) -> Option<&'static [u8]> {
        let folder = self
            .list(AUDIT)
            .find_map(|module| module.strip_suffix(names::HOOK.as_bytes()))?;
        let parent = folder.strip_suffix(names::PLATFORM_FOLDER.as_bytes());
        Some(parent.unwrap_or(folder))
    }

    /// Keeps Onward's audit modules out of the programs that this process executes. Fails if they
    /// came from elsewhere, such as the loader's `--audit`, where a restart would meet them again.
    pub fn remove_hook(&mut self) -> Option<()> {
        self.onward_folder()?;
        let others = self
            .list(AUDIT)
            .filter(|module| !names::is_audit_module(module));
        let value = others.flat_map(|module| b":".iter().chain(module)).skip(1);
        let index = self
            .variables()
            .position(|variable| variable.to_bytes().starts_with(AUDIT))?;
        self.variables[index] = text::c_string(AUDIT.iter().chain(value))?.as_ptr();
        Some(())
    }

    /// Takes the last two variables away. The null pointer moves up, and the two words that this
    /// frees become an entry of the auxiliary vector that means nothing.
    pub fn remove_last_two(&mut self) {
        if let [kept @ .., end, tag] = mem::take(&mut self.variables) {
            (*end, *tag) = (ptr::null(), ptr::without_provenance(AT_IGNORE));
            self.variables = kept;
        }
    }
}

/// The strings of one of the arrays on the stack.
fn strings(list: &[*const c_char]) -> impl DoubleEndedIterator<Item = &'static CStr> + Clone {
    // SAFETY: each is a C string that lasts as long as the process.
    list.iter().map(|&string| unsafe { CStr::from_ptr(string) })
}

/// The items of an array, up to the one that marks its end.
///
/// # Safety
/// The array must have such an item, and nobody else may use it.
unsafe fn terminated<T>(first: *mut T, is_end: fn(&T) -> bool) -> &'static mut [T] {
    // SAFETY: we read no further than the end.
    unsafe {
        let length = (0..).take_while(|&index| !is_end(&*first.add(index)));
        slice::from_raw_parts_mut(first, length.count())
    }
}
