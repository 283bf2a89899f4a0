//! What a cubin that Clang 19 has linked says of itself: an ELF file for one GPU architecture.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::CString;

use object::read::elf::{ElfFile64, ElfSymbol64};
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, RelocationTarget, SymbolKind};

use crate::error::bail;
use crate::{Error, Result};

/// A GPU's compute capability, as its major and minor number.
pub(super) type Capability = [u32; 2];

/// Splits a number such as 90.
pub(super) fn major_and_minor(number: u32) -> Capability {
    [number / 10, number % 10]
}

/// The architecture that a file is for, if it is a cubin whose header and instructions are known.
/// The loader hook leaves a program with any other to libomptarget, by the same rule.
pub fn architecture(file: &[u8]) -> Option<Capability> {
    const EI_ABIVERSION: usize = 8;
    const E_MACHINE: usize = 18;
    const E_FLAGS: usize = 48;
    const EM_CUDA: [u8; 2] = [190, 0];
    /// Up to CUDA 12. The next version keeps the architecture in other bits.
    const ABI_VERSION: u8 = 7;
    /// The first whose instructions have 16 bytes.
    const VOLTA: u32 = 70;
    let number = u32::from(*file.get(E_FLAGS)?);
    let is_known = file.starts_with(b"\x7fELF")
        && file[E_MACHINE..][..2] == EM_CUDA
        && file[EI_ABIVERSION] == ABI_VERSION
        && number >= VOLTA;
    is_known.then_some(major_and_minor(number))
}

/// The newest file that a GPU runs: one of its own major number, and no later minor one.
pub(super) fn best<'a>(files: &[&'a [u8]], [major, minor]: Capability) -> Option<&'a [u8]> {
    let fits = |file: &&[u8]| architecture(file).is_some_and(|[a, b]| a == major && b <= minor);
    let fitting = files.iter().copied().filter(fits);
    fitting.max_by_key(|file| architecture(file))
}

/// How a kernel's threads share its region.
#[derive(Clone, Copy, PartialEq, Debug)]
pub(super) enum Mode {
    /// One thread in a warp of its own runs the region, and wakes the others for `parallel`.
    Generic,
    /// Every thread runs the region, which is one `parallel` construct.
    Spmd,
    /// A generic kernel that the optimiser has made every thread run.
    Converted,
    /// It does without the device library, as with `ompx_bare`.
    Bare,
}

/// What the compiler knows of a kernel, from its `KernelEnvironmentTy`.
#[derive(Clone, Copy, PartialEq, Debug)]
pub(super) struct Configuration {
    pub mode: Mode,
    /// The bounds of a block's threads. Zero is no bound.
    pub threads: [u32; 2],
    /// The size of the buffer through which its teams reduce, or zero.
    pub reduction_bytes: usize,
}

impl Configuration {
    const BARE: Self = Self {
        mode: Mode::Bare,
        threads: [0; 2],
        reduction_bytes: 0,
    };

    /// Reads three bytes of flags, then numbers: the least and most threads, the same for teams,
    /// and the size and count of a reduction's records. Two pointers follow.
    fn parse(bytes: &[u8]) -> Option<Self> {
        let bytes: &[u8; 48] = bytes.try_into().ok()?;
        let number = |index: usize| {
            u32::try_from(i32::from_le_bytes(bytes.as_chunks().0[index])).unwrap_or(0)
        };
        Some(Self {
            mode: match bytes[2] {
                1 => Mode::Generic,
                2 => Mode::Spmd,
                3 => Mode::Converted,
                _ => return None,
            },
            threads: [number(1), number(2)],
            reduction_bytes: number(5) as usize * number(6) as usize,
        })
    }
}

type Symbol<'a, 'file> = ElfSymbol64<'a, 'file, LittleEndian>;

/// A function or a variable: its section, and its address, which for a function is zero.
type Place = (usize, u64);

pub(super) struct Cubin<'a> {
    file: ElfFile64<'a, LittleEndian>,
    symbols: BTreeMap<&'a [u8], object::SymbolIndex>,
    /// What can reach a loop whose chunks the device library hands out.
    dispatchers: BTreeSet<Place>,
}

impl<'a> Cubin<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let file = ElfFile64::parse(bytes)
            .map_err(|error| Error(format!("the program's cubin is damaged: {error}")))?;
        let symbols = (file.symbols())
            .filter_map(|symbol| Some((symbol.name_bytes().ok()?, symbol.index())))
            .collect();
        let mut cubin = Self {
            file,
            symbols,
            dispatchers: BTreeSet::new(),
        };
        cubin.dispatchers = cubin.find_dispatchers();
        Ok(cubin)
    }

    fn symbol(&self, name: &[u8]) -> Option<Symbol<'a, '_>> {
        self.file.symbol_by_index(*self.symbols.get(name)?).ok()
    }

    pub fn has(&self, name: &[u8]) -> bool {
        self.symbols.contains_key(name)
    }

    fn contents(&self, symbol: &Symbol<'a, '_>) -> Option<&'a [u8]> {
        let section = self.file.section_by_index(symbol.section_index()?).ok()?;
        section.data_range(symbol.address(), symbol.size()).ok()?
    }

    pub fn configuration(&self, kernel: &[u8]) -> Result<Configuration> {
        let Some(symbol) = self.symbol(&[kernel, b"_kernel_environment"].concat()) else {
            return Ok(Configuration::BARE);
        };
        match self.contents(&symbol).and_then(Configuration::parse) {
            Some(configuration) => Ok(configuration),
            None => bail!(
                "the kernel {} is not described as Clang 19 would: `onward run --runtime system` \
                 keeps libomptarget",
                kernel.escape_ascii()
            ),
        }
    }

    /// The variables whose names are a prefix, anything, `_` and a priority, lowest first.
    pub fn by_priority(&self, prefix: &str) -> Vec<CString> {
        let ranked = |symbol: Symbol<'a, '_>| {
            let name = symbol.name().ok()?;
            let priority: u16 = name
                .strip_prefix(prefix)?
                .rsplit('_')
                .next()?
                .parse()
                .ok()?;
            Some((priority, CString::new(name).ok()?))
        };
        let mut found: Vec<_> = self.file.symbols().filter_map(ranked).collect();
        found.sort_by_key(|&(priority, _)| priority);
        found.into_iter().map(|(_, name)| name).collect()
    }

    /// Whether a kernel can reach a loop with a dynamic, guided, runtime or ordered schedule.
    pub fn dispatches(&self, kernel: &[u8]) -> bool {
        let place = self.symbol(kernel).and_then(|symbol| place(&symbol));
        place.is_some_and(|place| self.dispatchers.contains(&place))
    }

    /// Finds the functions that hand out chunks, and follows the relocations back from them. Each
    /// function has a section of its own. A variable counts too, since it may be a table of them.
    fn find_dispatchers(&self) -> BTreeSet<Place> {
        // The library keeps the state of such a loop on the heap.
        if !self.has(b"malloc") {
            return BTreeSet::new();
        }
        let is_dispatcher = |symbol: &Symbol<'a, '_>| {
            let is_named = (symbol.name()).is_ok_and(|name| name.starts_with("__kmpc_dispatch_"));
            symbol.kind() == SymbolKind::Text
                && (is_named || self.contents(symbol).is_some_and(takes_chunks))
        };
        let direct = self.file.symbols().filter(is_dispatcher);
        let mut pending: Vec<_> = direct.filter_map(|symbol| place(&symbol)).collect();
        if pending.is_empty() {
            return BTreeSet::new();
        }
        let sized = self.file.symbols().filter(|symbol| symbol.size() != 0);
        let places: BTreeSet<_> = sized.filter_map(|symbol| place(&symbol)).collect();
        let mut users = BTreeMap::<Place, Vec<Place>>::new();
        for section in self.file.sections() {
            let index = section.index().0;
            for (offset, relocation) in section.relocations() {
                if let RelocationTarget::Symbol(target) = relocation.target()
                    && let Ok(target) = self.file.symbol_by_index(target)
                    && let Some(target) = place(&target)
                    && let Some(&user) = places.range((index, 0)..=(index, offset)).next_back()
                {
                    users.entry(target).or_default().push(user);
                }
            }
        }
        let mut found = BTreeSet::new();
        while let Some(place) = pending.pop() {
            found.insert(place);
            pending.extend(users.remove(&place).unwrap_or_default());
        }
        found
    }
}

fn place(symbol: &Symbol<'_, '_>) -> Option<Place> {
    let is_function = symbol.kind() == SymbolKind::Text;
    let address = if is_function { 0 } else { symbol.address() };
    Some((symbol.section_index()?.0, address))
}

/// Whether the library's code for taking a chunk has been inlined into a function. A warp takes its
/// chunks together: one lane adds to a 64-bit counter in shared memory, which needs a compare and
/// swap, and each finds its own by the mask of the lanes below it.
fn takes_chunks(code: &[u8]) -> bool {
    const OPCODE: u128 = 0xfff;
    const S2R: u128 = 0x919;
    const SR_LTMASK: u8 = 0x39;
    const ATOMS_CAS: u128 = 0x38d;
    let instructions = || (code.as_chunks().0.iter()).map(|&bytes| u128::from_le_bytes(bytes));
    instructions().any(|word| word & OPCODE == S2R && (word >> 72) as u8 == SR_LTMASK)
        && instructions().any(|word| word & OPCODE == ATOMS_CAS)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn header(architecture: u8) -> [u8; 64] {
        let mut file = [0; 64];
        file[..7].copy_from_slice(b"\x7fELF\x02\x01\x01");
        (file[8], file[18], file[48]) = (7, 190, architecture);
        file
    }

    #[test]
    fn a_gpu_gets_the_newest_cubin_of_its_own_generation() {
        let headers = [86, 80, 90, 89, 60].map(header);
        let files = headers.each_ref().map(|file| &file[..]);
        let chosen = |gpu| best(&files, gpu).and_then(architecture);
        assert_eq!(chosen([8, 7]), Some([8, 6]));
        assert_eq!(chosen([9, 0]), Some([9, 0]));
        assert_eq!([[7, 5], [10, 0], [6, 0]].map(chosen), [None; 3]);
    }

    #[test]
    fn a_configuration_is_read_only_in_its_known_layout() {
        let numbers: [i32; 12] = [0x02_01_00, 1, 128, -1, -1, 8, 1024, 0, 0, 0, 0, 0];
        let mut bytes = numbers.map(i32::to_le_bytes).concat();
        let expected = Configuration {
            mode: Mode::Spmd,
            threads: [1, 128],
            reduction_bytes: 8192,
        };
        assert_eq!(Configuration::parse(&bytes), Some(expected));
        assert_eq!(Configuration::parse(&bytes[..40]), None);
        bytes[2] = 6;
        assert_eq!(Configuration::parse(&bytes), None);
    }

    #[test]
    fn taking_chunks_needs_both_the_lane_mask_and_the_shared_counter() {
        // S2R R0, SR_LTMASK; S2R R0, SR_TID.X; ATOMS.CAST.SPIN.64 R6, [R9], R4, R6
        let lanes: u128 = 0x000e_a200_0000_3900_0000_0000_0000_7919;
        let thread = 0x000e_a200_0000_2100_0000_0000_0000_7919;
        let swap = 0x000e_2400_0180_0406_0000_0004_0906_738d;
        let takes = |code: [u128; 2]| takes_chunks(&code.map(u128::to_le_bytes).concat());
        let functions = [[swap, lanes], [lanes, thread], [swap, thread]];
        assert_eq!(functions.map(takes), [true, false, false]);
    }
}
