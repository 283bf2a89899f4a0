//! The assembly that gives the entry points their public names and versions.

use anyhow::{Result, ensure};
use onward_loader::imports::EXPORT_WIDTH;

use crate::arch::Processor;
use crate::table::Export;

/// An audit module that has no callbacks.
pub fn idle_module(processor: &Processor) -> String {
    format!(
        ".section .note.GNU-stack, \"\", @progbits
        .text
        .globl la_version
        .type la_version, @function
        la_version: {}\n",
        processor.audit_version
    )
}

/// One thunk for each export.
pub fn thunks(processor: &Processor, exports: &[Export]) -> String {
    let mut source = String::from(".text\n");
    source.extend(exports.iter().map(|export| thunk(processor, export)));
    source
}

/// All versions of a name label the same code. Each needs a symbol of its own, because older
/// assemblers allow one `.symver` a symbol.
fn thunk(processor: &Processor, export: &Export) -> String {
    let Export { name, target, .. } = export;
    let mut labels = String::new();
    let mut sizes = String::new();
    for (index, version) in export.versions.iter().enumerate() {
        let label = format!("{name}.{index}");
        let at = if index == 0 && export.is_default {
            "@@"
        } else {
            "@"
        };
        labels += &format!(".globl {label}\n.type {label}, @function\n");
        labels += &format!(".symver {label}, {name}{at}{version}\n{label}:\n");
        sizes += &format!(".size {label}, . - {label}\n");
    }
    let target = format!("onward_{target}");
    let mut code = String::new();
    if export.records_site {
        // An atomic instruction waits for all earlier stores, so these are made only for a tool.
        code += ".hidden onward_has_no_tool\n";
        code += &processor.jump_if_no_tool.replace("TARGET", &target);
        code += processor.record_site;
    }
    code += &format!("{} {target}\n", processor.jump);
    format!(".p2align 4\n{labels}.cfi_startproc\n{code}.cfi_endproc\n{sizes}")
}

/// The sorted table of `NAME@VERSION` against which `onward-loader` checks a program's imports.
pub fn export_list(exports: &[Export]) -> Result<String> {
    let mut rows = Vec::new();
    for Export { name, versions, .. } in exports {
        rows.extend(versions.iter().map(|version| format!("{name}@{version}")));
    }
    rows.sort();
    let mut source = format!(
        ".section .note.GNU-stack, \"\", @progbits
        .section .rodata.onward_exports, \"a\"
        .globl onward_export_count, onward_exports
        .p2align 3
        onward_export_count: .quad {}
        onward_exports:\n",
        rows.len()
    );
    for row in rows {
        ensure!(
            row.len() < EXPORT_WIDTH,
            "{row} is longer than the loader's table allows"
        );
        source += &format!(".ascii \"{row}\"\n.zero {}\n", EXPORT_WIDTH - row.len());
    }
    Ok(source)
}
