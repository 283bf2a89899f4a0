//! Tests that run the `onward` binary. They are one crate, because each test binary takes seconds
//! to link. `scripts/setup` installs the compilers and wheels that they use.

mod blind;
mod bystanders;
mod cache;
mod choices;
mod clang_gpu;
mod clang_offload;
mod containers;
mod cores;
mod damaged_libraries;
mod doctor;
mod ending;
mod gpu;
mod install;
mod job;
mod loading;
mod manual;
mod offload;
mod openmp;
mod outside;
mod profile;
mod python;
mod ranks;
mod recording;
mod snapshots;
mod static_tls;
mod streams;
mod supervision;
mod support;
mod terminal;
mod tools;
mod unattended;
mod wheels;
