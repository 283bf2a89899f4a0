//! Real programs, built by the real compilers, examined while they sleep.

mod damaged;
mod native;
mod python;
mod sleeper;
mod variables;
