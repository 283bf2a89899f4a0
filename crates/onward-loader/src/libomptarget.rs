//! Answers the loader's search for LLVM's libomptarget with Onward's stand-in.
//!
//! That happens only if every object that needs libomptarget can run on Onward's device: an Nvidia
//! GPU, or the emulated device if that was asked for. Any other process keeps libomptarget. The choice
//! holds for the whole process, since two tables of mapped memory would disagree.

use core::ffi::{CStr, c_char};

use crate::environment::Environment;
use crate::imports::{self, CANNOT_RUN};
use crate::object::Object;
use crate::offload_section::{self, Images};
use crate::search::Search;
use crate::system::{self, File};
use crate::{names, text};

/// The releases whose layouts and map types the runtime has been tested with.
const RELEASES: [&CStr; 2] = [c"libomptarget.so.19.1", c"libomptarget.so.22.1"];

/// Those whose library on the GPU it knows too. The layouts there have changed since.
const GPU_RELEASES: [&CStr; 1] = [RELEASES[0]];

/// The variables of libomptarget's that the runtime reads for a GPU, after their common prefix.
const GPU_VARIABLES: [&[u8]; 4] = [
    b"STACK_SIZE=",
    b"HEAP_SIZE=",
    b"SHARED_MEMORY_SIZE=",
    b"DEVICE_RTL_DEBUG=",
];

#[cfg(target_arch = "x86_64")]
const ADVICE: &[u8] = b" (add x86_64-pc-linux-gnu to its -fopenmp-targets)";
#[cfg(target_arch = "aarch64")]
const ADVICE: &[u8] = b" (add aarch64-unknown-linux-gnu to its -fopenmp-targets)";

/// What the stand-in would run the program on.
#[derive(Clone, Copy, PartialEq)]
enum Device {
    Emulated,
    /// A GPU, which the user has asked for.
    Nvidia,
    /// A GPU, if the program has code for nothing else.
    Default,
}

#[derive(PartialEq)]
enum Choice {
    /// The environment rules the stand-in out.
    Off,
    /// No object has needed it yet.
    Wanted,
    /// It will answer to the name of this release.
    Chosen(&'static CStr),
    /// It has.
    Given(&'static CStr),
    /// The process keeps libomptarget.
    Refused,
}

/// Whether the process gets the stand-in.
pub struct StandIn {
    device: Device,
    choice: Choice,
}

/// Why an object cannot run on the stand-in.
pub struct Obstacle<'a>(Device, Reason<'a>);

enum Reason<'a> {
    Release(&'a CStr),
    Symbol(&'a CStr),
    NoCode,
}

fn is_libomptarget(path: &CStr) -> bool {
    text::file_name(path.to_bytes()).starts_with(b"libomptarget")
}

/// Whether a variable asks for something that only libomptarget does, such as its log.
fn needs_libomptarget(variable: &CStr) -> bool {
    let rest = variable.to_bytes().strip_prefix(b"LIBOMPTARGET_");
    rest.is_some_and(|rest| !GPU_VARIABLES.iter().any(|known| rest.starts_with(known)))
}

impl StandIn {
    pub const OFF: Self = Self {
        device: Device::Default,
        choice: Choice::Off,
    };

    pub fn new(environment: &Environment) -> Self {
        let device = match environment.device() {
            b"emulated" => Device::Emulated,
            b"nvidia" => Device::Nvidia,
            b"" if !environment.variables().any(needs_libomptarget) => Device::Default,
            _ => return Self::OFF,
        };
        let choice = Choice::Wanted;
        Self { device, choice }
    }

    pub fn is_given(&self) -> bool {
        matches!(self.choice, Choice::Given(_))
    }

    pub fn is_refused(&self) -> bool {
        self.choice == Choice::Refused
    }

    pub fn refuse(&mut self) {
        self.choice = Choice::Refused;
    }

    /// Takes in an object that has been mapped, before its libraries are searched for.
    pub fn consider<'a>(&mut self, object: &'a Object, search: &Search) -> Option<Obstacle<'a>> {
        let device = self.device;
        let releases = match self.choice {
            Choice::Off | Choice::Refused => return None,
            Choice::Wanted if device == Device::Emulated => &RELEASES[..],
            Choice::Wanted => &GPU_RELEASES[..],
            Choice::Chosen(release) | Choice::Given(release) => &[release],
        };
        let needed = object.needed().find(|name| is_libomptarget(name))?;
        search.library()?;
        let Some(&release) = releases.iter().find(|&&release| release == needed) else {
            return Some(Obstacle(device, Reason::Release(needed)));
        };
        let mut has_images = false;
        for version in (object.needed_versions()).filter(|version| version.file == needed) {
            for symbol in object.imports(version.index)? {
                if !imports::is_exported(symbol.to_bytes(), version.name.to_bytes()) {
                    return Some(Obstacle(device, Reason::Symbol(symbol)));
                }
                has_images |= symbol == c"__tgt_register_lib";
            }
        }
        // An object with no regions does not show which devices the process will want.
        if self.choice == Choice::Wanted && (has_images || device != Device::Default) {
            self.choice = Choice::Chosen(release);
        }
        (has_images && !device.runs(object)).then_some(Obstacle(device, Reason::NoCode))
    }

    /// What to load for a name as it was asked for, if not that.
    pub fn answer(&mut self, name: &CStr, search: &Search) -> Option<*const c_char> {
        if self.choice == Choice::Wanted && is_libomptarget(name) {
            self.refuse();
        }
        let (Choice::Chosen(release) | Choice::Given(release)) = self.choice else {
            return None;
        };
        (name == release).then(|| search.library())??;
        let path = text::concatenate(&[search.folder()?, names::TARGET.as_bytes()])?;
        File::open(path)?;
        self.choice = Choice::Given(release);
        Some(path.as_ptr())
    }
}

impl Device {
    fn runs(self, object: &Object) -> bool {
        let path = Some(object.path()).filter(|path| !path.is_empty());
        let images = File::open(path.unwrap_or(c"/proc/self/exe")).and_then(|file| {
            offload_section::images(|offset, buffer| file.read_at(offset, buffer))
        });
        images.is_some_and(|Images { host, gpu, other }| match self {
            Self::Emulated => host,
            Self::Nvidia => gpu,
            Self::Default => gpu && !host && !other,
        })
    }
}

impl Obstacle<'_> {
    /// Names it on standard error, for a process that runs all the same, if the user has asked for a
    /// device.
    pub fn report_own_library(&self, object: &Object) {
        if self.0 != Device::Default {
            self.say(object, b", so the process keeps libomptarget\n");
        }
    }

    /// Names it for a process that has the stand-in already.
    pub fn report(&self, object: &Object) {
        let help: &[u8] = b"\n  help: with `--runtime system`, the process keeps libomptarget\n";
        self.say(object, help);
    }

    /// Names it, and ends the process.
    pub fn refuse_to_run(&self, object: &Object) -> ! {
        self.report(object);
        system::exit(CANNOT_RUN)
    }

    fn say(&self, object: &Object, ending: &[u8]) {
        let device: &[u8] = match self.0 {
            Device::Emulated => b", which the emulated device",
            _ => b", which Onward's GPU device",
        };
        let [before, name, which, after]: [&[u8]; 4] = match self.1 {
            Reason::Release(name) => [b" needs ", name.to_bytes(), device, b" cannot stand in for"],
            Reason::Symbol(name) => [b" needs ", name.to_bytes(), device, b" lacks"],
            Reason::NoCode if self.0 == Device::Emulated => {
                [b" has no code for the emulated device", b"", b"", ADVICE]
            }
            Reason::NoCode => [b" has device code", b"", device, b" cannot run"],
        };
        let (subject, name) = (imports::subject(object), text::printable(name));
        system::write_error([b"onward: ", subject, before, name, which, after, ending]);
    }
}
