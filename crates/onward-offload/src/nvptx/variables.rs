//! libgomp's variables for GPUs.

use std::env;

use crate::Result;
use crate::error::bail;

/// The driver's highest level, and its default.
const FULL_OPTIMISATION: u32 = 4;

pub(super) fn text(name: &str) -> String {
    let value = env::var_os(name).unwrap_or_default();
    value.to_string_lossy().into_owned()
}

/// The gangs, workers and vector length of a region that names none. Zero leaves one to the GPU.
pub(super) fn default_size() -> Result<[u32; 3]> {
    let text = text("GOMP_OPENACC_DIM");
    match parse_size(&text) {
        // GCC's code has its vector length compiled in, or expects a warp.
        Some([gangs, workers, _]) => Ok([gangs, workers, 0]),
        None => bail!("GOMP_OPENACC_DIM is {text:?}, and must be GANGS:WORKERS:VECTOR"),
    }
}

/// Reads `GANGS:WORKERS:VECTOR`, of which any may be left out.
fn parse_size(text: &str) -> Option<[u32; 3]> {
    let mut size = [0; 3];
    for (number, part) in size.iter_mut().zip(text.splitn(3, ':')) {
        if !part.is_empty() {
            *number = part.parse().ok()?;
        }
    }
    Some(size)
}

pub(super) fn optimisation_level() -> Result<u32> {
    let text = text("GOMP_NVPTX_JIT");
    match text.trim().as_bytes() {
        [] => Ok(FULL_OPTIMISATION),
        [b'-', b'O', level @ b'0'..=b'4'] => Ok((level - b'0').into()),
        _ => bail!("GOMP_NVPTX_JIT is {text:?}, and must be one of -O0 to -O4"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_part_of_a_size_may_be_left_out() {
        assert_eq!(parse_size(""), Some([0; 3]));
        assert_eq!(parse_size(":8"), Some([0, 8, 0]));
        assert_eq!(["-1", "1:2:3:4", "many"].map(parse_size), [None; 3]);
    }

    #[test]
    fn fuzz_openacc_sizes() {
        onward_fuzz::text(&["128:8:32", ":4"], |text| parse_size(text).is_some());
    }
}
