//! The peer and tag of an MPI call in progress.
//!
//! They are read from the frame of the C binding, which Fortran's and mpi4py's call too, or
//! else through the pointers that a Fortran binding was given, which come in the same order.

use onward_stacks::{PhysicalFrame, Space};

use crate::capture::target::Target;
use crate::snapshot::{Envelope, Frame, Signature};

/// `MPI_COMM_WORLD` in the ABI that MPICH shares with Intel MPI, MVAPICH and Cray's MPI.
const MPICH_WORLD: i32 = 0x4400_0000;

/// The variable whose address is `MPI_COMM_WORLD` in Open MPI.
const OPEN_MPI_WORLD: &str = "ompi_mpi_comm_world";

pub(super) fn envelope(
    space: &Space,
    target: &Target,
    function: &str,
    stack: &[PhysicalFrame],
    frames: &[Frame],
) -> Option<Envelope> {
    let signature = Signature::of(function)?;
    let is_binding = |frame: &&Frame| {
        let name = frame.symbol.as_deref().unwrap_or_default();
        !frame.tail_call && name.trim_start_matches('P') == function
    };
    let depth = frames.iter().find(is_binding)?.depth;
    let is_fortran = |frame: &&Frame| {
        let name = frame.symbol.as_deref().unwrap_or_default();
        frame.depth > depth && name.trim_start_matches(['p', 'o']).starts_with("mpi_")
    };
    let fortran = frames.iter().rfind(is_fortran).filter(|it| !it.user);
    let by_value = |index| Some(space.argument(stack, depth, index, size_of::<i32>())? as i32);
    let by_reference =
        |index| target.get(space.argument(stack, fortran?.depth, index, size_of::<u64>())?);
    let integer = |index| by_value(index).or_else(|| by_reference(index));
    let pointer = |index| space.argument(stack, depth, index, size_of::<u64>());
    let is_open_mpis = |address| {
        (space.variable_at(address, &[])).is_some_and(|name| name.starts_with(OPEN_MPI_WORLD))
    };
    Some(Envelope {
        peer: integer(signature.peer),
        tag: signature.tag.and_then(integer),
        in_world: integer(signature.communicator) == Some(MPICH_WORLD)
            || pointer(signature.communicator).is_some_and(is_open_mpis),
    })
}
