//! What goes wrong, in words for the program's author.

use std::fmt;
use std::ops::Range;

use crate::cuda;

/// The result of asking something of a device.
pub type Result<T> = std::result::Result<T, Error>;

/// A mistake in the program, or a failure of the device.
#[derive(Debug)]
pub struct Error(pub String);

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

impl From<cuda::Error> for Error {
    fn from(error: cuda::Error) -> Self {
        Self(error.to_string())
    }
}

/// Returns an [`Error`], formatted as by `format!`.
macro_rules! bail {
    ($($text:tt)*) => {
        return Err($crate::Error(format!($($text)*)))
    };
}
pub(crate) use bail;

/// Shows memory as `[address,+size]`. That is how libgomp does it, and scripts look for it.
pub struct Span(pub usize, pub usize);

impl Span {
    pub(crate) fn of(range: &Range<usize>) -> Self {
        Self(range.start, range.len())
    }
}

impl fmt::Display for Span {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "[{:#x},+{}]", self.0, self.1)
    }
}
