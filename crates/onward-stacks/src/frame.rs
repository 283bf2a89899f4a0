//! A call, as the author of the program thinks of it.

use serde::{Deserialize, Serialize};

/// One call in a stack. Inlined calls, tail calls and Python calls each get their own.
///
/// This is part of the saved snapshot, so every field has a default and none may change its
/// meaning.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Frame {
    /// The qualified name, without template arguments, parameters or the compiler's suffixes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub function: Option<String>,
    /// The name in the symbol table, which inlined calls lack. Of several aliases it is the
    /// exported one, so it is the same with and without debug files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub symbol: Option<String>,
    /// The path of the source file, as the compiler recorded it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The line being run, or that of the call in progress.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// Where the compiler has merged several calls and left no line: the lines that it may be.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub likely_lines: Vec<u32>,
    /// The path of the executable or library. Generated code has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub module: Option<String>,
    /// The address as the module's file has it, fit for `addr2line`, or without a module the
    /// address.
    pub offset: u64,
    /// The index of the [`PhysicalFrame`](crate::PhysicalFrame) that this call belongs to.
    pub depth: usize,
    /// The call was inlined into the next frame.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub inlined: bool,
    /// The function left by a jump, and is known from the code rather than the stack.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub tail_call: bool,
    /// A signal's boundary: the frames before are the handler's, those after were interrupted.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub signal: bool,
    /// The body of an OpenMP or OpenACC construct, which the compiler moved out of `function`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub outlined: bool,
    /// The program's own code, as against a system library, a header or a runtime.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub user: bool,
    /// What the function is written in.
    pub language: Language,
}

impl Frame {
    /// The last component of [`Frame::module`], such as `libc.so.6`.
    pub fn module_name(&self) -> Option<&str> {
        self.module.as_deref()?.rsplit('/').next()
    }
}

/// A source language.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Language {
    /// C.
    C,
    /// C++.
    Cpp,
    /// Fortran.
    Fortran,
    /// Rust.
    Rust,
    /// Python.
    Python,
    /// Any other, or one that the binary does not reveal.
    #[default]
    #[serde(other)]
    Unknown,
}
