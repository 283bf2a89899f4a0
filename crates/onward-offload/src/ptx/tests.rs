//! These check what becomes of GCC's own output, and that it assembles. `scripts/test-gpu offload`
//! runs the same program on a GPU.

use std::ffi::CString;
use std::fs;
use std::path::Path;

use onward_testing::{compile, cuda_toolkit};

use super::*;

const LOOPS: &str = "tests/offload/loops.c";
const KERNELS: &str = "benches/offload.c";

/// The units that GCC embeds in a program. The program's own comes first.
fn units_of(source: &str, flags: &[&str]) -> Vec<CString> {
    const START: &[u8] = b"// BEGIN PREAMBLE";
    let folder = tempfile::tempdir().unwrap();
    let source = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../..")
        .join(source);
    let offload = [
        "-foffload=nvptx-none",
        "-foffload-options=-lm -latomic -Wa,--no-verify",
        "-lm",
    ];
    let program = compile(
        folder.path(),
        "gcc-12",
        &source,
        "program",
        &[flags, &offload].concat(),
    );
    let bytes = fs::read(program).unwrap();
    let texts = bytes
        .split(|&byte| byte == 0)
        .filter(|text| text.starts_with(START));
    texts.map(|text| CString::new(text).unwrap()).collect()
}

fn borrowed(units: &[CString]) -> Vec<&CStr> {
    units.iter().map(CString::as_c_str).collect()
}

fn assert_assembles(optimised: &Optimised<'_>) {
    let folder = tempfile::tempdir().unwrap();
    let (file, ptxas) = (
        folder.path().join("unit.ptx"),
        cuda_toolkit().join("bin/ptxas"),
    );
    for unit in optimised
        .units
        .iter()
        .filter(|unit| matches!(unit, Cow::Owned(_)))
    {
        fs::write(&file, unit.to_bytes()).unwrap();
        compile(
            folder.path(),
            &ptxas,
            &file,
            "unit.o",
            &["-c", "-O0", "-arch=sm_90"],
        );
    }
}

/// Each function of that program begins with the name of what its region should become.
#[test]
fn each_loop_gets_lanes_or_warps_or_the_library() {
    for level in ["-O1", "-O2", "-O3"] {
        let units = units_of(LOOPS, &["-fopenmp", "-g", level]);
        let units = borrowed(&units);
        let optimised = optimise(&units, 90);
        let program = Program::new(&units);
        let kernels = program
            .definitions
            .iter()
            .filter(|found| found.header().contains(".entry"));
        let mut kinds = BTreeMap::<_, u32>::new();
        for kernel in kernels {
            let kind = match optimised.light.get(kernel.name) {
                Some(light) if light.is_loops => "lanes",
                // Its teams take turns to multiply.
                Some(_) if kernel.name.starts_with("lanes_product") => "lanes",
                Some(_) => "warps",
                None => "library",
            };
            assert!(
                kernel.name.starts_with(kind),
                "{} gets {kind} at {level}",
                kernel.name
            );
            *kinds.entry(kind).or_default() += 1;
        }
        let text = optimised.units[0].to_str().unwrap();
        assert_eq!(
            text.matches("$next_thread:").count(),
            kinds["lanes"] as usize
        );
        assert_eq!(kinds.len(), 3);
        assert_assembles(&optimised);
    }
}

#[test]
fn a_kernel_gets_the_stack_of_its_deepest_call() {
    let units = units_of(LOOPS, &["-fopenmp", "-O0"]);
    let units = borrowed(&units);
    let optimised = optimise(&units, 90);
    let stack = |name: &str| optimised.light[&*format!("{name}$_omp_fn$0")].stack;
    assert!(stack("lanes_own_arrays") >= stack("lanes_signed") + size_of::<[i32; 8]>());
    assert_assembles(&optimised);
}

#[test]
fn openacc_reductions_become_atomic_additions() {
    for level in ["-O1", "-O3"] {
        let units = units_of(KERNELS, &["-fopenacc", level]);
        let units = borrowed(&units);
        let optimised = optimise(&units, 60);
        let text = optimised.units[0].to_str().unwrap();
        assert_eq!(text.matches("red.add.f64").count(), 2);
        assert!(!text.contains(".cas.") && text.contains(".target sm_60"));
        assert_assembles(&optimised);
        assert_eq!(optimise(&units, 52).units[0], Cow::Borrowed(units[0]));
    }
}

const RETRY_LOOP: &str = ".func add (.param .u64 %in_ar0)
{
mov.u32 %old,0;
bra $try;
$retry:
mov.u32 %old,%seen;
$try:
add.u32 %new,%old,%term;
atom.cas.b32 %seen,[%address],%old,%new;
setp.ne.u32 %failed,%old,%seen;
@ %failed bra $retry;
ret;
}";

#[test]
fn a_swap_is_replaced_only_if_nothing_can_tell() {
    let replaced = retries::replace(RETRY_LOOP).unwrap();
    assert!(replaced.contains("red.add.u32 [%address],%new;") && !replaced.contains("bra $retry"));
    for (what, old, new) in [
        ("captures", "ret;", "st.u32 [%out],%new;\nret;"),
        ("counts", "$retry:", "$retry:\nadd.u32 %tries,%tries,1;"),
        ("gives up", "$retry:", "$retry:\n@ %hurried bra $end;"),
        ("tries once", "@ %failed bra $retry;", ""),
        ("waits for zero", "mov.u32 %old,%seen;", ""),
        ("doubles", "%old,%term", "%old,%old"),
        (
            "negates",
            "add.u32 %new,%old,%term",
            "sub.u32 %new,%term,%old",
        ),
        ("saturates", "add.u32", "add.sat.s32"),
        ("has assembly", "ret;", "membar.gl; ret;"),
    ] {
        let text = RETRY_LOOP
            .replace(old, new)
            .replace("\n}", "\n$end:\nret;\n}");
        assert_eq!(retries::replace(&text), None, "it {what}");
    }
}

#[test]
fn fuzz_ptx_passes() {
    let units = units_of(KERNELS, &["-fopenmp", "-O2"]);
    onward_fuzz::bytes(&[units[0].to_bytes()], |unit| {
        CString::new(unit).is_ok_and(|unit| !optimise(&[&unit], 90).light.is_empty())
    });
}
