//! Questions about `interop` objects. The runtime makes none, so they are all `omp_interop_none`.

use std::ffi::{CStr, c_char};
use std::ptr;

/// The standard's properties, from number -1 downwards, with their types.
const PROPERTIES: [&CStr; 9] = [
    c"fr_id",
    c"fr_name",
    c"vendor",
    c"vendor_name",
    c"device_num",
    c"platform",
    c"device",
    c"device_context",
    c"targetsync",
];

/// The return codes, from number 1 downwards.
const OUTCOMES: [&CStr; 8] = [
    c"the property has no value",
    c"success",
    c"the object is omp_interop_none",
    c"there is no such property",
    c"the property is an integer",
    c"the property is a pointer",
    c"the property is a string",
    c"some other error",
];

fn text(table: &[&'static CStr], first: i32, number: i32) -> *const c_char {
    let index = first
        .checked_sub(number)
        .and_then(|index| usize::try_from(index).ok());
    index
        .and_then(|index| table.get(index))
        .map_or(ptr::null(), |text| text.as_ptr())
}

entry_points! {
    /// Also `omp_get_interop_type_desc`, whose answer is null.
    fn omp_get_num_interop_properties(_object: usize) -> usize {
        0
    }

    /// Also for pointers and strings.
    fn omp_get_interop_int(_object: usize, property: i32, outcome: Option<&mut i32>) -> usize {
        const EMPTY: i32 = -1;
        const OUT_OF_RANGE: i32 = -2;
        if let Some(outcome) = outcome {
            *outcome = if text(&PROPERTIES, -1, property).is_null() { OUT_OF_RANGE } else { EMPTY };
        }
        0
    }

    fn omp_get_interop_name(_object: usize, property: i32) -> *const c_char {
        text(&PROPERTIES, -1, property)
    }

    fn omp_get_interop_rc_desc(_object: usize, outcome: i32) -> *const c_char {
        text(&OUTCOMES, 1, outcome)
    }
}
