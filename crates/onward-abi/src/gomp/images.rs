//! The device code that GCC embeds in a module, whose constructor and destructor call these.

use std::ffi::{CStr, c_char};

use onward_offload::images::{self, Entry, Image, Variable};
use onward_runtime::message;

use crate::items;

/// The device type of PTX. Code for any other device is left unused.
const NVIDIA: i32 = 5;

/// The layout that GCC 6 to 12 use: version 1 of the library's part, and of the device's.
const VERSION: u32 = 0x1_0001;

/// The start and the end of a list of regions, and of a list of variables.
#[repr(C)]
struct HostTable {
    regions: [*const usize; 2],
    variables: [*const [usize; 2]; 2],
}

#[repr(C)]
struct List<T> {
    start: *const T,
    count: u32,
}

/// Its lists are in the same order as the host's.
#[repr(C)]
struct DeviceTable {
    ptx: List<Unit>,
    variables: List<Text>,
    regions: List<DeviceRegion>,
}

#[repr(C)]
struct Unit {
    code: Text,
    size: usize,
}

#[repr(C)]
struct DeviceRegion {
    name: Text,
    size: [u16; 3],
}

#[repr(transparent)]
struct Text(*const c_char);

unsafe fn read(host: &HostTable, device: &DeviceTable) -> Image {
    // SAFETY: by the ABI, each list is as long as it says, and the text lasts until it is
    // unregistered.
    unsafe {
        let text = |text: &Text| CStr::from_ptr(text.0);
        let regions = items(
            host.regions[0],
            host.regions[1].offset_from(host.regions[0]),
        );
        let variables = items(
            host.variables[0],
            host.variables[1].offset_from(host.variables[0]),
        );
        let (kernels, names) = (
            items(device.regions.start, device.regions.count),
            items(device.variables.start, device.variables.count),
        );
        if (regions.len(), variables.len()) != (kernels.len(), names.len()) {
            message::fail(format_args!(
                "a module has {} regions and {} variables for the host, but {} and {} for the GPU: \
                 build all of its files with the same -foffload",
                regions.len(),
                variables.len(),
                kernels.len(),
                names.len()
            ));
        }
        let entry = |(&code, kernel): (_, &DeviceRegion)| Entry {
            code,
            name: text(&kernel.name),
            size: kernel.size.map(u32::from),
        };
        Image {
            id: std::ptr::from_ref(device) as usize,
            ptx: items(device.ptx.start, device.ptx.count)
                .iter()
                .map(|unit| text(&unit.code))
                .collect(),
            file: &[],
            cubins: None,
            entries: regions.iter().zip(kernels).map(entry).collect(),
            variables: variables
                .iter()
                .zip(names)
                .map(|(&row, name)| Variable::from_row(row, text(name)))
                .collect(),
        }
    }
}

entry_points!(
    fn GOMP_offload_register_ver(version: u32, host: usize, device_type: i32, device: usize) {
        match (device_type, version) {
            (NVIDIA, VERSION) => {
                let (host, device) = (host as *const HostTable, device as *const DeviceTable);
                // SAFETY: by the ABI, that version has these tables.
                images::register(unsafe { read(&*host, &*device) });
            }
            (NVIDIA, _) => images::refuse(version),
            _ => {}
        }
    }

    fn GOMP_offload_unregister_ver(_version: u32, _host: usize, _device_type: i32, device: usize) {
        images::unregister(device);
    }

    /// The same from GCC 5.
    fn GOMP_offload_register(host: usize, device_type: i32, device: usize) {
        // SAFETY: passed on from the caller.
        unsafe { GOMP_offload_register_ver(0, host, device_type, device) };
    }

    fn GOMP_offload_unregister(_host: usize, _device_type: i32, device: usize) {
        images::unregister(device);
    }
);
