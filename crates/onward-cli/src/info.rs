//! `onward info`: what works on this machine, and how to fix the rest.

use std::ffi::CStr;
use std::io::{self, Write};
use std::process::ExitCode;
use std::{fs, thread};

use anyhow::Result;
use nix::unistd::geteuid;
use onward_doctor::capture;
use onward_gpu::Tool;
use onward_loader::names;

use crate::{gpu, library};

/// The first glibc under which an audit module does not slow calls between libraries.
const OLDEST_GOOD_GLIBC: [u32; 2] = [2, 35];

pub fn info() -> Result<ExitCode> {
    let rows = [
        ("onward", env!("CARGO_PKG_VERSION").to_owned()),
        ("runtime", runtime()),
        ("loader", loader()),
        ("cpus", cpus()),
        ("ptrace", ptrace()),
        ("devices", devices()),
        ("gpu", gpu::devices()),
        ("nvdisasm", gpu::tool(Tool::Nvdisasm)),
        ("cuda-gdb", gpu::tool(Tool::CudaGdb)),
    ];
    let mut out = io::stdout().lock();
    for (topic, text) in rows {
        writeln!(out, "{topic:<10}{}", text.replace('\n', "\n        "))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn runtime() -> String {
    match library::unpack() {
        Ok(folder) => format!("{:?}", folder.join(names::LIBRARY)),
        Err(error) => format!("{error:#}"),
    }
}

fn loader() -> String {
    // SAFETY: glibc returns a constant string.
    let version = unsafe { CStr::from_ptr(libc::gnu_get_libc_version()) }.to_string_lossy();
    if version
        .split('.')
        .filter_map(|it| it.parse::<u32>().ok())
        .ge(OLDEST_GOOD_GLIBC)
    {
        return format!("glibc {version}");
    }
    format!(
        "glibc {version}, in which Onward's hook slows calls between libraries\n  \
         help: set LD_BIND_NOW=1, or use `onward install` and LD_LIBRARY_PATH"
    )
}

fn cpus() -> String {
    match thread::available_parallelism() {
        Ok(count) => format!("{count}, within the affinity mask and the CPU quota"),
        Err(error) => format!("unknown: {error}"),
    }
}

fn devices() -> String {
    let describe = |slot: &onward_offload::Slot| {
        let it = slot.description()?;
        Ok(format!(
            "nvidia {}: {:?}, {} MiB, {:?}",
            slot.number(),
            it.name,
            it.memory >> 20,
            it.driver
        ))
    };
    let gpus = onward_offload::gpus().and_then(|all| all.iter().map(describe).collect());
    let gpus: Vec<_> = gpus.unwrap_or_else(|error| vec![error.to_string()]);
    format!(
        "host, and emulated with `onward run --device emulated`\n  {}",
        gpus.join("\n  ")
    )
}

fn ptrace() -> String {
    if let Some(obstacle) = capture::obstacle() {
        return obstacle.into();
    }
    let scope = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    if scope.trim() == "1" && !geteuid().is_root() {
        return "allowed for `onward run`, but not for `onward attach`\n  \
                help: `sudo sysctl kernel.yama.ptrace_scope=0`"
            .into();
    }
    "allowed".into()
}
