//! Fills a sparse matrix, copies its diagonal out before and after completing it, and multiplies it
//! by a vector, on each space. With a GPU, the rows' offsets live there.
//!
//! ```sh
//! cargo run --release --example sparse_diagonal [MATRIX.mtx]
//! ```

mod matrix;

use std::error::Error;
use std::process::ExitCode;

use matrix::Matrix;
use onward::{Cuda, ExecutionSpace, HostSpace, HostView, Schedule, Serial, Threads};
use sprs::TriMat;

/// Assembled element by element, so it repeats entries. One row is empty, and one has no diagonal.
const SAMPLE: &str = include_str!("sample.mtx");

#[derive(Debug, PartialEq)]
struct Results {
    diagonal_before: Vec<f64>,
    diagonal_after: Vec<f64>,
    /// With the vector 1, 2, 3 and so on.
    product: Vec<f64>,
}

fn compute(
    space: impl HostSpace,
    gpu: Option<Cuda>,
    triplets: &TriMat<f64>,
) -> onward::Result<Results> {
    let mut room = vec![0; triplets.rows()];
    triplets.row_inds().iter().for_each(|&row| room[row] += 1);
    let mut matrix = Matrix::new(space, gpu, &room, triplets.cols())?;
    for (&value, (row, column)) in triplets {
        matrix.insert(row, column, value)?;
    }

    matrix.offsets.forget_host_copy();
    let diagonal_before = matrix.diagonal(space)?.into_vec();
    matrix.complete(space)?;
    matrix.offsets.forget_host_copy();
    let diagonal_after = matrix.diagonal(space)?.into_vec();

    let x = HostView::from_fn("x", [triplets.cols()], |[j]| (j + 1) as f64);
    let product = match gpu {
        Some(gpu) => matrix.multiply_on(gpu, &x.to_device(gpu)?)?.to_host()?,
        None => matrix.multiply(space, &x)?,
    };
    Ok(Results {
        diagonal_before,
        diagonal_after,
        product: product.into_vec(),
    })
}

fn show(space: &str, results: &Results) {
    let sum = |values: &[f64]| values.iter().sum::<f64>();
    println!(
        "{space:8} trace {} before completion and {} after; the product sums to {}",
        sum(&results.diagonal_before),
        sum(&results.diagonal_after),
        sum(&results.product)
    );
}

fn run() -> Result<(), Box<dyn Error>> {
    let triplets: TriMat<f64> = match std::env::args_os().nth(1) {
        Some(path) => sprs::io::read_matrix_market(&path)
            .map_err(|cause| format!("cannot read {path:?} as a sparse, real matrix: {cause}"))?,
        None => sprs::io::read_matrix_market_from_bufread(&mut SAMPLE.as_bytes())?,
    };
    println!(
        "{} rows, {} columns, {} entries",
        triplets.rows(),
        triplets.cols(),
        triplets.nnz()
    );

    // Rows differ in length, so they are dealt out as threads come free.
    let threads = Threads::new().schedule(Schedule::Dynamic(64));
    show(Serial::NAME, &compute(Serial, None, &triplets)?);
    show(Threads::NAME, &compute(threads, None, &triplets)?);
    match Cuda::new() {
        Ok(gpu) => show(Cuda::NAME, &compute(threads, Some(gpu), &triplets)?),
        Err(reason) => println!("{:8} is left out: {reason}", Cuda::NAME),
    }
    Ok(())
}

fn main() -> ExitCode {
    run().map_or_else(
        |error| {
            eprintln!("sparse_diagonal: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The sample, no matrix at all, and a large one with rows of very different lengths.
    fn matrices() -> [TriMat<f64>; 3] {
        let mut large = TriMat::new((5000, 4000));
        for row in 0..5000 {
            for k in 0..5000 / (row + 1) + row % 3 {
                large.add_triplet(row, (row + k * k) % 4000, (k % 7) as f64 - 2.0);
            }
        }
        let sample = sprs::io::read_matrix_market_from_bufread(&mut SAMPLE.as_bytes());
        [sample.unwrap(), TriMat::new((0, 0)), large]
    }

    /// The values are small integers, so every order of addition gives the same.
    fn agrees_with_plain_loops(space: impl HostSpace, gpu: Option<Cuda>) {
        for triplets in matrices() {
            let mut diagonal = vec![0.0; triplets.rows().min(triplets.cols())];
            let mut product = vec![0.0; triplets.rows()];
            for (&value, (row, column)) in &triplets {
                product[row] += value * (column + 1) as f64;
                if row == column {
                    diagonal[row] += value;
                }
            }
            let expected = Results {
                diagonal_before: diagonal.clone(),
                diagonal_after: diagonal,
                product,
            };
            assert_eq!(compute(space, gpu, &triplets).unwrap(), expected);
        }
    }

    #[test]
    fn on_the_host() {
        agrees_with_plain_loops(Serial, None);
        agrees_with_plain_loops(Threads::new().count(4).schedule(Schedule::Dynamic(3)), None);
    }

    #[test]
    #[ignore = "needs a GPU"]
    fn with_the_offsets_on_a_gpu() {
        let gpu = Some(Cuda::new().unwrap());
        agrees_with_plain_loops(Serial, gpu);
        agrees_with_plain_loops(Threads::new().count(4), gpu);
    }
}
