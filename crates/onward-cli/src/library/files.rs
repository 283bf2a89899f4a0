//! Writing files that other processes may be loading at the same moment.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use onward_loader::names;
use tempfile::NamedTempFile;

/// Puts a file in place in one step. Programs that have the old one mapped keep it.
pub fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    draft(path, content)?.persist(path)?;
    Ok(())
}

/// Makes sure that `path` is whole, and leaves it alone if so. The loader knows a library by its
/// inode, so replacing a good copy could give a running process a second runtime.
pub fn ensure(path: &Path, content: &[u8]) -> io::Result<()> {
    match fs::metadata(path) {
        Ok(file) if file.len() == content.len() as u64 => Ok(()),
        Ok(_) => replace(path, content),
        Err(_) => unless_present(
            draft(path, content)?
                .persist_noclobber(path)
                .map_err(Into::into),
        ),
    }
}

/// Gives the library in `folder` the names of the other runtimes, where those are free.
pub fn link_usual_names(folder: &Path) -> io::Result<()> {
    names::USUAL
        .iter()
        .try_for_each(|name| unless_present(symlink(names::LIBRARY, folder.join(name))))
}

fn draft(path: &Path, content: &[u8]) -> io::Result<NamedTempFile> {
    let mut file = NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
    file.write_all(content)?;
    file.as_file()
        .set_permissions(Permissions::from_mode(0o644))?;
    // After a crash, the name must not stand for a file of the right size and the wrong content.
    file.as_file().sync_data()?;
    Ok(file)
}

fn unless_present<T>(creation: io::Result<T>) -> io::Result<()> {
    match creation {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}
