//! Where each element of an array lies.

use crate::{Error, Result};

/// The order of a view's elements in memory. Views have no gaps.
///
/// ```
/// use onward::{HostView, Layout};
///
/// let rows = HostView::from_vec("a", [2, 3], vec![1, 2, 3, 4, 5, 6])?;
/// assert_eq!(rows[[1, 0]], 4);
/// assert_eq!(rows.with_layout(Layout::ColumnMajor)[[1, 0]], 2);
/// # Ok::<(), onward::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Layout {
    /// The last index runs fastest, as in C.
    #[default]
    RowMajor,
    /// The first index runs fastest, as in Fortran.
    ColumnMajor,
}

/// Extents whose product does not overflow, even without those that are zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape<const R: usize> {
    extents: [usize; R],
    pub(crate) layout: Layout,
}

impl<const R: usize> Shape<R> {
    pub(crate) fn new(label: &str, extents: [usize; R], layout: Layout) -> Result<Self> {
        let multiply =
            |product: isize, &extent: &usize| product.checked_mul(extent.max(1).try_into().ok()?);
        match extents.iter().try_fold(1, multiply) {
            Some(_) => Ok(Self { extents, layout }),
            None => Err(Error::mismatch(
                label,
                format_args!("the extents {extents:?} are too large"),
            )),
        }
    }

    #[track_caller]
    pub(crate) fn expect(label: &str, extents: [usize; R], layout: Layout) -> Self {
        match Self::new(label, extents, layout) {
            Ok(shape) => shape,
            Err(error) => panic!("{error}"),
        }
    }

    pub(crate) fn extents(&self) -> [usize; R] {
        self.extents
    }

    pub(crate) fn len(&self) -> usize {
        self.extents.iter().product()
    }

    /// What must agree between arrays of one length for their elements to pair up in memory. The
    /// layout makes no difference to one that is long in at most one direction.
    pub(crate) fn if_multidimensional(&self) -> Option<(&[usize], Layout)> {
        let is_flat = self.len() == 0 || self.extents.contains(&self.len());
        let layout = if is_flat {
            Layout::RowMajor
        } else {
            self.layout
        };
        (R > 1).then_some((&self.extents, layout))
    }

    /// The axes, from the one whose index runs fastest.
    #[inline]
    fn axes(&self) -> [usize; R] {
        std::array::from_fn(|i| match self.layout {
            Layout::RowMajor => R - 1 - i,
            Layout::ColumnMajor => i,
        })
    }

    /// How many elements apart neighbours are, along each axis.
    #[inline]
    pub(crate) fn strides(&self) -> [usize; R] {
        let (mut strides, mut stride) = ([0; R], 1);
        for axis in self.axes() {
            strides[axis] = stride;
            stride *= self.extents[axis];
        }
        strides
    }

    /// Where a point's element lies, if it is within the extents.
    #[inline]
    pub(crate) fn offset(&self, point: [usize; R]) -> Option<usize> {
        let is_within = (0..R).all(|axis| point[axis] < self.extents[axis]);
        let step = |offset: usize, axis: usize| offset * self.extents[axis] + point[axis];
        is_within.then(|| match self.layout {
            Layout::RowMajor => (0..R).fold(0, step),
            Layout::ColumnMajor => (0..R).rfold(0, step),
        })
    }

    /// The inverse of [`Shape::offset`].
    #[inline]
    pub(crate) fn point(&self, mut offset: usize) -> [usize; R] {
        let mut point = [0; R];
        if let Some((&slowest, faster)) = self.axes().split_last() {
            for &axis in faster {
                (offset, point[axis]) = (offset / self.extents[axis], offset % self.extents[axis]);
            }
            point[slowest] = offset;
        }
        point
    }
}
