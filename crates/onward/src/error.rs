//! What goes wrong, in the program's own labels.

use std::fmt;

/// The result of an operation that can be refused, or that needs a GPU.
///
/// ```
/// fn settle() -> onward::Result<()> {
///     onward::fence("settle")
/// }
/// assert!(settle().is_ok());
/// ```
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation was not done.
///
/// ```
/// use onward::{Error, ViewRef};
///
/// let error = ViewRef::from_slice("grid", [2, 3], &[0; 5]).unwrap_err();
/// assert!(matches!(error, Error::Mismatch { .. }));
/// assert_eq!(error.to_string(), r#""grid": the extents [2, 3] do not fit 5 elements"#);
/// ```
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// A fence or a blocking copy would have waited for the kernel that called it.
    WouldDeadlock {
        /// Of the fence or the copy.
        label: String,
        /// Of the kernel.
        kernel: String,
    },
    /// Extents, layouts or GPUs do not agree.
    Mismatch {
        /// Of the operation or the view.
        label: String,
        /// What was found, and what was needed.
        cause: String,
    },
    /// The machine has no such GPU, no CUDA driver or no NVRTC.
    Unavailable(String),
    /// A kernel's source does not compile.
    Compile {
        /// The kernel's name.
        kernel: String,
        /// All that the compiler said.
        log: String,
    },
    /// A kernel with grid-wide barriers was given more blocks than can run at once.
    NotResident {
        /// Of the launch.
        label: String,
        /// How many blocks were asked for.
        blocks: u32,
        /// How many fit.
        resident: u32,
    },
    /// The GPU or its driver has failed.
    Device {
        /// Of the operation that met the failure.
        label: String,
        /// What the driver said.
        cause: String,
    },
}

impl Error {
    pub(crate) fn mismatch(label: &str, cause: impl fmt::Display) -> Self {
        let (label, cause) = (label.into(), cause.to_string());
        Self::Mismatch { label, cause }
    }

    pub(crate) fn device(label: &str, cause: impl fmt::Display) -> Self {
        let (label, cause) = (label.into(), cause.to_string());
        Self::Device { label, cause }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::WouldDeadlock { label, kernel } => write!(
                f,
                "{label:?} would wait for {kernel:?}, the kernel that calls it\n  \
                 help: do it before the kernel, or through a space that the kernel is not on"
            ),
            Self::Mismatch { label, cause } | Self::Device { label, cause } => {
                write!(f, "{label:?}: {cause}")
            }
            Self::Unavailable(cause) => f.write_str(cause),
            Self::Compile { kernel, log } => {
                write!(f, "the kernel {kernel:?} does not compile:\n{log}")
            }
            Self::NotResident {
                label,
                blocks,
                resident,
            } => write!(
                f,
                "{label:?}: a grid of {blocks} blocks cannot meet at a barrier: \
                 only {resident} of them fit on this GPU at once"
            ),
        }
    }
}

/// The same as `Display`, since this is what `unwrap` and a failed `main` print.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}
