//! The `__tgt_*` entry points, which Clang's code calls for its `target` constructs.
//!
//! A program reaches them through the *stand-in*: a library of jumps, made from `libomptarget.txt`,
//! that the loader hook gives in place of LLVM's libomptarget. It does so only if Onward's GPUs
//! or its emulated device can run the program (see `onward-loader`'s `libomptarget` module).
//!
//! Clang's code does more for itself than GCC's does. It makes the task of a construct with `nowait`
//! or `depend`, so every call here is synchronous. It runs the host's version of a region if it is
//! told to. And it ends a `data` region with the clauses that began it, as an `exit data`.

mod images;
mod maps;
mod routines;

use std::ffi::c_char;

use onward_offload::{Error, Kind, Model, Region, Result, Shape, Slot};
use onward_runtime::message;

use self::maps::{Lists, Mapper};
use crate::c_text;
use crate::omp::devices::DeviceUse;
use crate::ompt::devices::Construct;

/// An `ident_t`.
#[repr(C)]
pub(crate) struct Ident {
    _numbers: [i32; 4],
    /// `;FILE;FUNCTION;LINE;COLUMN;;`, in which the line is zero without `-g`.
    source: *const c_char,
}

/// A `KernelArgsTy`.
#[repr(C)]
pub(crate) struct Launch {
    version: u32,
    count: u32,
    lists: Lists,
    iterations: u64,
    flags: u64,
    teams: [i32; 3],
    threads: [i32; 3],
    shared_bytes: u32,
}

/// The version of [`Launch`] that Clang 19 to 22 use. Its kernels take a launch environment first.
const VERSION: u32 = 3;

/// A bit of [`Launch::flags`].
const NOWAIT: u64 = 1;

/// What a region's entry point returns to have the host's version run.
const RUN_ON_HOST: i32 = -1;

/// Ends the program with an error, and with the construct's line if the program has that.
fn fail(at: Option<&Ident>, error: Error) -> ! {
    // SAFETY: by the ABI, it is a string.
    let source = String::from_utf8_lossy(at.map_or(&[], |at| unsafe { c_text(at.source) }));
    match source.split(';').collect::<Vec<_>>()[..] {
        [_, file, _, line, ..] if line != "0" => {
            message::fail(format_args!("{file}:{line}: {error}"))
        }
        _ => message::fail(error),
    }
}

/// The device for a construct, or `None` for the host.
fn device(construct: Construct, number: i64, nowait: bool) -> Option<DeviceUse> {
    // Both compilers pass -1 for the default. GCC's other negative numbers name no device here.
    let number = i32::try_from(number).ok().filter(|&number| number >= -1);
    DeviceUse::for_construct(construct, number.unwrap_or(i32::MAX), nowait)
}

fn no_code(slot: &Slot) -> Error {
    Error(match slot.kind() {
        Kind::Nvidia => format!(
            "a `target` region has no code for GPU {}: add its architecture to `--offload-arch`, \
             or hide it with CUDA_VISIBLE_DEVICES",
            slot.number()
        ),
        _ => "a `target` region has no code for the emulated device".into(),
    })
}

/// Runs a region on a device.
unsafe fn run(used: &DeviceUse, code: usize, launch: &Launch) -> Result<()> {
    // SAFETY: by the ABI, the lists are that long.
    let (items, parameters) = unsafe { launch.lists.of_region(launch.count) }?;
    // A negative number stands for a region that has no `teams`.
    let shape = Shape::Clang {
        teams: u32::try_from(launch.teams[0]).unwrap_or(1),
        threads: u32::try_from(launch.threads[0]).unwrap_or(0),
        parameters,
        iterations: launch.iterations,
        shared_bytes: launch.shared_bytes,
    };
    // The host's version would miss whatever is mapped.
    let kernel = used
        .prepare(Region { code, shape })?
        .ok_or_else(|| no_code(used.device.slot()))?;
    // SAFETY: by the ABI, the items are the region's, and their memory is there.
    unsafe { used.call_as(Model::Llvm, |call| call.run(&kernel, &items)) }
}

/// Does `enter data`, `exit data` or `update`, or either end of a `data` region.
unsafe fn move_data(
    used: &DeviceUse,
    construct: Construct,
    lists: Lists,
    count: u32,
) -> Result<()> {
    // SAFETY: by the ABI, the lists are that long, and the memory that they name is there.
    unsafe {
        let items = lists.of_directive(count, construct == Construct::Update)?;
        used.call_as(Model::Llvm, |call| match construct {
            Construct::EnterData => call.enter_data(&items).map(|got| lists.answer(count, &got)),
            Construct::ExitData => call.exit_data(&items),
            _ => call.update(&items),
        })
    }
}

/// The forms with `nowait` also get lists of dependences, which Clang leaves empty.
macro_rules! data_entry_points {
    ($($name:ident: $construct:ident, $nowait:literal;)*) => {
        entry_points!($(
            fn $name(
                at: Option<&Ident>,
                number: i64,
                count: u32,
                bases: *mut usize,
                starts: *const usize,
                sizes: *const usize,
                types: *const u64,
                names: usize,
                mappers: *const Option<Mapper>,
            ) {
                let lists = Lists { bases, starts, sizes, types, _names: names, mappers };
                if let Some(used) = device(Construct::$construct, number, $nowait) {
                    // SAFETY: passed on from the caller.
                    unsafe { move_data(&used, Construct::$construct, lists, count) }
                        .unwrap_or_else(|error| fail(at, error));
                }
            }
        )*);
    };
}

data_entry_points! {
    __tgt_target_data_begin_mapper: EnterData, false;
    __tgt_target_data_begin_nowait_mapper: EnterData, true;
    __tgt_target_data_end_mapper: ExitData, false;
    __tgt_target_data_end_nowait_mapper: ExitData, true;
    __tgt_target_data_update_mapper: Update, false;
    __tgt_target_data_update_nowait_mapper: Update, true;
}

entry_points!(
    fn __tgt_target_kernel(
        at: Option<&Ident>,
        number: i64,
        _teams: i32,
        _threads: i32,
        code: usize,
        launch: *const Launch,
    ) -> i32 {
        // SAFETY: by the ABI, every version starts with its number.
        let version = unsafe { (*launch).version };
        if version != VERSION {
            let text = format!(
                "a `target` region has version {version} of Clang's kernel arguments, and \
                 Onward reads {VERSION}: build all of the program with one Clang"
            );
            fail(at, Error(text));
        }
        // SAFETY: by the ABI, that version has this layout.
        let launch = unsafe { &*launch };
        let Some(used) = device(Construct::Target, number, launch.flags & NOWAIT != 0) else {
            return RUN_ON_HOST;
        };
        // SAFETY: passed on from the caller.
        unsafe { run(&used, code, launch) }.map_or_else(|error| fail(at, error), |()| 0)
    }
);
