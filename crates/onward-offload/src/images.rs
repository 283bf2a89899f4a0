//! The code and variables that the program's modules have for devices.

use std::collections::BTreeSet;
use std::ffi::CStr;
use std::ops::Range;
use std::sync::Arc;

use arc_swap::ArcSwapOption;

/// A variable that a `declare` directive puts on the device.
#[derive(Clone, PartialEq)]
pub struct Variable {
    /// Where it is on the host.
    pub host: Range<usize>,
    /// Whether the device has only a pointer, to be set when the variable is mapped.
    pub is_link: bool,
    /// Its name in the device's code.
    pub name: &'static CStr,
}

impl Variable {
    /// Reads a row of GCC's table of variables: an address, and a size whose top bit means `link`.
    pub fn from_row([start, size]: [usize; 2], name: &'static CStr) -> Self {
        let bytes = size & isize::MAX as usize;
        Self {
            host: start..start.saturating_add(bytes),
            is_link: bytes != size,
            name,
        }
    }
}

/// The device's version of a compute region.
pub struct Entry {
    /// As in [`Region`](crate::Region).
    pub code: usize,
    /// Its name in the device's code.
    pub name: &'static CStr,
    /// The gangs, workers and vector length that it was compiled for. Zero allows any.
    pub size: [u32; 3],
}

/// The code that Clang has linked for Nvidia's GPUs.
pub struct Cubins {
    /// An ELF file for each architecture.
    pub files: Vec<&'static [u8]>,
    /// The host's addresses of those of the image's variables that are `indirect` functions. Each
    /// has the name of the device's pointer to its own version.
    pub indirect: BTreeSet<usize>,
    /// Whether memory is unified. The variables are then pointers to the host's, and start as copies
    /// of the host's pointers.
    pub unified: bool,
}

/// What one executable or shared library has for devices. Its text is in that module, and so must
/// not be read once the image is unregistered.
#[derive(Default)]
pub struct Image {
    /// Tells it from the others.
    pub id: usize,
    /// The units of PTX to be linked.
    pub ptx: Vec<&'static CStr>,
    /// The ELF file that Clang has linked for the emulated device.
    pub file: &'static [u8],
    /// What Clang has linked for GPUs.
    pub cubins: Option<Cubins>,
    /// Its compute regions.
    pub entries: Vec<Entry>,
    /// Its declared variables.
    pub variables: Vec<Variable>,
}

impl Image {
    /// The bytes of its code.
    pub fn size(&self) -> usize {
        let units = self.ptx.iter().map(|unit| unit.count_bytes());
        let cubins = self.cubins.iter().flat_map(|cubins| &cubins.files);
        self.file.len() + units.chain(cubins.map(|file| file.len())).sum::<usize>()
    }
}

/// The images at one moment.
pub(crate) type Images = Option<Arc<Vec<Arc<Image>>>>;

/// Replaced whole, so that a constructor, a destructor or a fork never meets a lock. Each device
/// catches up when it is next used.
static REGISTERED: ArcSwapOption<Vec<Arc<Image>>> = ArcSwapOption::const_empty();

static REFUSED: ArcSwapOption<u32> = ArcSwapOption::const_empty();

/// Registers a module's code for the GPUs.
pub fn register(image: Image) {
    let image = Arc::new(image);
    REGISTERED.rcu(|old| Some(Arc::new(each(old).chain([&image]).cloned().collect())));
}

/// Notes that a module has code for GPUs in a version of GCC's layout that cannot be read.
pub fn refuse(version: u32) {
    REFUSED.store(Some(version.into()));
}

/// The version that was last refused, once.
pub(crate) fn take_refused() -> Option<u32> {
    REFUSED.load().as_ref()?;
    REFUSED.swap(None).map(|version| *version)
}

/// Withdraws the image of a module that is being unloaded.
pub fn unregister(id: usize) {
    if REGISTERED.load().is_none() {
        return;
    }
    REGISTERED.rcu(|old| {
        Some(Arc::new(
            each(old).filter(|image| image.id != id).cloned().collect(),
        ))
    });
}

pub(crate) fn registered() -> Images {
    REGISTERED.load_full()
}

pub(crate) fn each(images: &Images) -> impl Iterator<Item = &Arc<Image>> {
    images.iter().flat_map(|images| images.iter())
}
