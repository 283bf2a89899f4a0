//! Finding the program that a command names, and saying why it could not be executed.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::{env, fmt, io};

use nix::unistd::{AccessFlags, access};

/// The file that `execvp` would run for `program`.
fn find(program: &OsStr) -> Option<PathBuf> {
    if is_path(program) {
        return Some(program.into()).filter(|file: &PathBuf| can_run(file));
    }
    env::split_paths(&env::var_os("PATH")?)
        .map(|folder| folder.join(program))
        .find(|file| can_run(file))
}

fn is_path(program: &OsStr) -> bool {
    program.as_encoded_bytes().contains(&b'/')
}

fn can_run(file: &Path) -> bool {
    file.is_file() && access(file, AccessFlags::X_OK).is_ok()
}

/// The command could not be executed.
#[derive(Debug)]
pub struct CannotStart {
    pub program: OsString,
    pub cause: io::Error,
}

impl CannotStart {
    pub fn is_not_found(&self) -> bool {
        self.cause.kind() == io::ErrorKind::NotFound
    }
}

impl fmt::Display for CannotStart {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { program, cause } = self;
        if !self.is_not_found() {
            return write!(f, "cannot run {program:?}: {cause}");
        }
        if find(program).is_some() {
            return write!(f, "cannot run {program:?}: its interpreter was not found");
        }
        write!(f, "{program:?}: command not found")?;
        let here = Path::new(".").join(program);
        if is_assignment(program) {
            write!(f, "\n  help: put variables before `onward run`")
        } else if !is_path(program) && can_run(&here) {
            write!(f, "\n  help: the one in this folder is {here:?}")
        } else if !is_path(program) && here.is_file() {
            write!(
                f,
                "\n  help: {here:?} is not executable; put its interpreter first"
            )
        } else {
            Ok(())
        }
    }
}

impl std::error::Error for CannotStart {}

/// Whether a shell would have taken the word for `NAME=value`.
fn is_assignment(word: &OsStr) -> bool {
    let mut bytes = word.as_encoded_bytes().iter();
    bytes.find(|&&byte| !byte.is_ascii_alphanumeric() && byte != b'_') == Some(&b'=')
}
