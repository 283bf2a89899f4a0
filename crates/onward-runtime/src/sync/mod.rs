//! The protocols beneath every construct.
//!
//! [`signal`], [`word_lock`] and [`arrivals`] take their atomics and the futex from [`platform`]
//! and use nothing else, so `tests/model` compiles the same files against loom.

mod apart;
pub(crate) mod arrivals;
pub(crate) mod once_box;
pub(crate) mod platform;
pub(crate) mod signal;
pub(crate) mod spin;
pub(crate) mod spin_lock;
pub(crate) mod word_lock;
