//! The loader's variables. `LD_AUDIT` does the work. `LD_LIBRARY_PATH` still serves the usual names
//! in a process whose launcher passed on only that.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

use onward_loader::names;

/// Points the command's loader at the unpacked `folder`, in place of any that it would inherit.
pub fn set(command: &mut Command, folder: Option<&Path>) {
    let inherited = |name| env::var_os(name).unwrap_or_default();
    let (audit, search) = (inherited("LD_AUDIT"), inherited("LD_LIBRARY_PATH"));
    let (new_audit, new_search) = edit(&audit, &search, folder);
    update(command, "LD_AUDIT", &audit, &new_audit);
    update(command, "LD_LIBRARY_PATH", &search, &new_search);
}

/// Leaves a variable alone unless it changes, so that one that is empty or unset stays so.
fn update(command: &mut Command, name: &str, old: &OsStr, new: &OsStr) {
    match (new == old, new.is_empty()) {
        (true, _) => command,
        (false, true) => command.env_remove(name),
        (false, false) => command.env(name, new),
    };
}

fn edit(audit: &OsStr, search: &OsStr, folder: Option<&Path>) -> (OsString, OsString) {
    let (hooks, others): (Vec<_>, _) = entries(audit).partition(|it| it.ends_with(names::HOOK));
    let is_ours = |entry: &PathBuf| hooks.iter().any(|hook| hook.parent() == Some(entry));
    let search = entries(search).filter(|entry| !is_ours(entry)).collect();
    (
        join(folder.map(|it| it.join(names::HOOK)), others),
        join(folder.map(Into::into), search),
    )
}

/// An empty list has no entry, whereas an empty entry would be the current folder.
fn entries(list: &OsStr) -> impl Iterator<Item = PathBuf> {
    env::split_paths(list).filter(move |_| !list.is_empty())
}

fn join(first: Option<PathBuf>, rest: Vec<PathBuf>) -> OsString {
    env::join_paths(first.into_iter().chain(rest)).expect("the cache's path has no colon")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edited(audit: &str, search: &str, folder: Option<&str>) -> [OsString; 2] {
        edit(audit.as_ref(), search.as_ref(), folder.map(Path::new)).into()
    }

    #[test]
    fn ours_come_first_and_the_users_stay() {
        assert_eq!(edited("", "", Some("/c")), ["/c/onward-hook.so", "/c"]);
        assert_eq!(
            edited("a.so", "/l:", Some("/c")),
            ["/c/onward-hook.so:a.so", "/c:/l:"]
        );
    }

    #[test]
    fn an_outer_run_is_undone() {
        let (audit, search) = ("/old/onward-hook.so:a.so", "/l:/old");
        assert_eq!(edited(audit, search, None), ["a.so", "/l"]);
        assert_eq!(
            edited(audit, search, Some("/c")),
            ["/c/onward-hook.so:a.so", "/c:/l"]
        );
    }
}
