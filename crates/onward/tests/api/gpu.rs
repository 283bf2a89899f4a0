//! Run these with `cargo test -p onward -- --ignored`.

use onward::cuda::{DeviceReducer, DeviceType, Grid, Kernel};
use onward::{Cuda, DeviceView, Error, ExecutionSpace, HostSpace, HostView, Layout, Max};
use onward::{Reducer, Sum, Threads, deep_copy, fence};

use crate::SCHEDULES;

/// The function `x ↦ scale * x + shift`, modulo 2^32. Composing two is not commutative.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
struct Affine {
    scale: u32,
    shift: u32,
}

// SAFETY: it is two integers, as in `SOURCE`.
unsafe impl DeviceType for Affine {
    const NAME: &'static str = "Affine";
}

struct Compose;

impl Reducer<Affine> for Compose {
    fn identity(&self) -> Affine {
        Affine { scale: 1, shift: 0 }
    }

    fn combine(&self, a: Affine, b: Affine) -> Affine {
        Affine {
            scale: a.scale.wrapping_mul(b.scale),
            shift: a.shift.wrapping_mul(b.scale).wrapping_add(b.shift),
        }
    }
}

impl DeviceReducer<Affine> for Compose {
    const COMBINE: &'static str = "Affine{a.scale * b.scale, a.shift * b.scale + b.shift}";
}

const SOURCE: &str = "
    struct Affine { unsigned scale, shift; };
    __device__ Affine affine(size_t i) { return {unsigned(2 * i + 1), unsigned(i)}; }
    __device__ void add(size_t i, size_t first, onward::View<size_t> x) { x(i - first) += i; }
    __device__ size_t get(size_t i, onward::View<const size_t> x) { return x(i); }
    __device__ void number(size_t i, onward::View<int, 2> a) { a(i / 3, i % 3) = i; }
    __device__ void meet(onward::ResidentGrid grid, onward::View<unsigned> x) {
        if (threadIdx.x == 0) atomicAdd(&x(0), 1);
        grid.barrier();
        if (threadIdx.x == 0 && x(0) == gridDim.x) atomicAdd(&x(1), 1);
    }";

fn kernel(name: &str) -> Kernel<'_> {
    Kernel::new(name, SOURCE)
}

#[test]
#[ignore = "needs a GPU"]
fn every_pattern_is_right_under_every_schedule() -> Result<(), Error> {
    for schedule in SCHEDULES {
        let cuda = Cuda::new()?.schedule(schedule);
        for len in [0, 1, 257, 600_001] {
            let mut x = DeviceView::<usize>::zeros(cuda, "x", [len])?;
            let mut scanned = DeviceView::<Affine>::zeros(cuda, "scanned", [len])?;
            // SAFETY: each iteration uses only its own elements.
            let (sum, greatest) = unsafe {
                cuda.parallel_for("add", 5..5 + len, kernel("add"), (5_usize, &mut x))?;
                cuda.parallel_scan(
                    "scan",
                    3..3 + len,
                    &mut scanned,
                    Compose,
                    kernel("affine"),
                    (),
                )?;
                let sum: usize = cuda.parallel_reduce("sum", 0..len, Sum, kernel("get"), &x)?;
                (
                    sum,
                    cuda.parallel_reduce("max", 0..len, Max, kernel("get"), &x)?,
                )
            };
            assert!(x.to_host()?.into_vec().into_iter().eq(5..5 + len));
            assert_eq!(
                (sum, greatest),
                ((5..5 + len).sum(), (5..5 + len).max().unwrap_or(0))
            );
            let mut total = Compose.identity();
            for (i, found) in (3..).zip(scanned.to_host()?.into_vec()) {
                total = Compose.combine(
                    total,
                    Affine {
                        scale: 2 * i + 1,
                        shift: i,
                    },
                );
                assert_eq!(found, total, "{schedule:?}, {len} iterations, at {i}");
            }
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn views_keep_their_layout_through_copies() -> Result<(), Error> {
    let cuda = Cuda::new()?;
    let mut a = DeviceView::<i32, 2>::zeros(cuda, "a", [2, 3])?.with_layout(Layout::ColumnMajor);
    // SAFETY: each iteration writes its own element.
    unsafe { cuda.parallel_for("number", 0..6, kernel("number"), &mut a) }?;
    let (mut mirror, b) = (a.mirror(), a.to_device(cuda)?);
    deep_copy("fetch", &mut mirror, &b)?;
    assert_eq!(mirror.as_slice(), [0, 3, 1, 4, 2, 5]);
    assert!(
        DeviceView::<f64>::zeros(cuda, "vast", [1 << 50])
            .unwrap_err()
            .to_string()
            .contains("vast")
    );
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn bodies_on_the_host_may_use_the_gpu() -> Result<(), Error> {
    let cuda = Cuda::new()?;
    Threads::new().count(4).parallel_for("outer", 0..16, |n| {
        let x = HostView::from_fn("x", [1000], |_| n)
            .to_device(cuda)
            .unwrap();
        // SAFETY: the kernel only reads.
        let sum = unsafe { cuda.parallel_reduce("sum", 0..1000, Sum, kernel("get"), &x) };
        assert_eq!((sum, cuda.fence("gpu alone")), (Ok(1000 * n), Ok(())));
        assert!(matches!(
            deep_copy("all", &mut x.mirror(), &x),
            Err(Error::WouldDeadlock { .. })
        ));
    });
    fence("end")
}

#[test]
#[ignore = "needs a GPU"]
fn a_grid_with_barriers_fits_or_is_refused() -> Result<(), Error> {
    let cuda = Cuda::new()?;
    let mut counts = DeviceView::<u32>::zeros(cuda, "counts", [2])?;
    let mut launch = |blocks| {
        // SAFETY: the counts are changed atomically, and read only after the barrier.
        unsafe {
            cuda.launch_resident(
                "meet",
                Grid {
                    blocks,
                    threads: 256,
                },
                kernel("meet"),
                &mut counts,
            )
        }
    };
    let Err(Error::NotResident { resident, .. }) = launch(1 << 20) else {
        panic!("not refused")
    };
    let refusal = launch(resident + 1).unwrap_err().to_string();
    assert!(
        refusal.contains(&format!("{} blocks", resident + 1)),
        "{refusal}"
    );
    launch(resident)?;
    assert_eq!(counts.to_host()?.as_slice(), [resident; 2]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn arguments_of_the_wrong_type_do_not_compile() -> Result<(), Error> {
    let cuda = Cuda::new()?;
    let mut x = DeviceView::<f32>::zeros(cuda, "x", [1])?;
    // SAFETY: it never runs.
    let outcome = unsafe { cuda.parallel_for("add", 0..1, kernel("add"), (0_usize, &mut x)) };
    assert!(matches!(outcome, Err(Error::Compile { log, .. }) if log.contains("View<float, 1>")));
    Ok(())
}
