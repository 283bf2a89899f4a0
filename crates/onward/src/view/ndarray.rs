//! Conversions to and from ndarray's arrays. None copies or allocates elements.

use std::ops::{Deref, DerefMut};

use ndarray::{Array, ArrayView, ArrayViewMut, Dim, Dimension, ShapeBuilder};

use super::{HostView, Layout, Shape, View, ViewMut, ViewRef};
use crate::{Error, Result};

/// ndarray's dimension of rank `R`.
type Rank<const R: usize> = Dim<[usize; R]>;

/// An error, and the array that it is about.
type Refused<T, const R: usize> = Box<(Error, Array<T, Rank<R>>)>;

const SHAPE_FITS: &str = "a view has as many elements as its shape";

impl<const R: usize> Shape<R>
where
    Rank<R>: Dimension,
{
    fn of_array<T>(label: &str, array: &ArrayView<'_, T, Rank<R>>) -> Result<Self> {
        let layout = if array.is_standard_layout() {
            Layout::RowMajor
        } else if array.t().is_standard_layout() {
            Layout::ColumnMajor
        } else {
            let (extents, strides) = (array.shape(), array.strides());
            let cause = format!(
                "an array of extents {extents:?} and strides {strides:?} is neither row-major nor \
                 column-major\n  help: as_standard_layout() makes a copy that is"
            );
            return Err(Error::mismatch(label, cause));
        };
        Self::new(
            label,
            std::array::from_fn(|axis| array.shape()[axis]),
            layout,
        )
    }

    fn for_array(self) -> ndarray::Shape<Rank<R>> {
        let mut extents = Rank::<R>::zeros(R);
        for (axis, extent) in self.extents().into_iter().enumerate() {
            extents[axis] = extent;
        }
        extents.set_f(self.layout == Layout::ColumnMajor)
    }

    fn holding<T, S: Deref<Target = [T]>>(self, label: &str, storage: S) -> Result<View<S, R>> {
        Ok(View::around(label, self.extents(), storage)?.with_layout(self.layout))
    }
}

impl<T, const R: usize> HostView<T, R>
where
    Rank<R>: Dimension,
{
    /// Takes over an array.
    ///
    /// # Errors
    ///
    /// Unless it is row-major or column-major, without gaps. The array then comes back with the
    /// error.
    ///
    /// ```
    /// let a = onward::HostView::from_array("a", ndarray::array![[1, 2], [3, 4]]).unwrap();
    /// assert_eq!(a[[1, 0]], 3);
    /// ```
    pub fn from_array(label: &str, array: Array<T, Rank<R>>) -> Result<Self, Refused<T, R>> {
        let shape = match Shape::of_array(label, &array.view()) {
            Ok(shape) => shape,
            Err(error) => return Err(Box::new((error, array))),
        };
        // An array that was sliced in place has only a part of its vector, which is moved to the
        // front.
        let (mut elements, start) = array.into_raw_vec_and_offset();
        elements.drain(..start.unwrap_or(0));
        elements.truncate(shape.len());
        Ok(shape.holding(label, elements).expect(SHAPE_FITS))
    }

    /// Becomes an array.
    ///
    /// ```
    /// let a = onward::HostView::from_fn("a", [2, 2], |[i, j]| 2 * i + j);
    /// assert_eq!(a.into_array(), ndarray::array![[0, 1], [2, 3]]);
    /// ```
    pub fn into_array(self) -> Array<T, Rank<R>> {
        Array::from_shape_vec(self.shape.for_array(), self.storage).expect(SHAPE_FITS)
    }
}

impl<'a, T, const R: usize> ViewRef<'a, T, R>
where
    Rank<R>: Dimension,
{
    /// Borrows an array's elements.
    ///
    /// # Errors
    ///
    /// Unless it is row-major or column-major, without gaps.
    ///
    /// ```
    /// let a = ndarray::array![[1, 2], [3, 4]];
    /// assert_eq!(onward::ViewRef::from_array_view("transposed", a.t())?[[1, 0]], 2);
    /// # Ok::<(), onward::Error>(())
    /// ```
    pub fn from_array_view(label: &str, array: ArrayView<'a, T, Rank<R>>) -> Result<Self> {
        let shape = Shape::of_array(label, &array)?;
        shape.holding(label, array.to_slice_memory_order().unwrap_or_default())
    }
}

impl<'a, T, const R: usize> ViewMut<'a, T, R>
where
    Rank<R>: Dimension,
{
    /// As [`View::from_array_view`], for elements that the view may change.
    ///
    /// ```
    /// # use onward::{HostSpace, Threads, ViewMut};
    /// let mut a = ndarray::Array2::<f64>::ones([2, 3]);
    /// let mut view = ViewMut::from_array_view_mut("a", a.view_mut())?;
    /// Threads::new().parallel_for("double", &mut view, |x| *x *= 2.0);
    /// assert_eq!(a.sum(), 12.0);
    /// # Ok::<(), onward::Error>(())
    /// ```
    pub fn from_array_view_mut(label: &str, array: ArrayViewMut<'a, T, Rank<R>>) -> Result<Self> {
        let shape = Shape::of_array(label, &array.view())?;
        shape.holding(label, array.into_slice_memory_order().unwrap_or_default())
    }
}

impl<T, S: Deref<Target = [T]>, const R: usize> View<S, R>
where
    Rank<R>: Dimension,
{
    /// Lends the elements to ndarray.
    ///
    /// ```
    /// let a = onward::HostView::from_fn("a", [2, 3], |[_, j]| j);
    /// assert_eq!(a.as_array().column(2).sum(), 4);
    /// ```
    pub fn as_array(&self) -> ArrayView<'_, T, Rank<R>> {
        ArrayView::from_shape(self.shape.for_array(), self.as_slice()).expect(SHAPE_FITS)
    }

    /// As [`View::as_array`], to change them.
    ///
    /// ```
    /// let mut a = onward::HostView::<i32, 2>::new("a", [2, 2]);
    /// a.as_array_mut().diag_mut().fill(1);
    /// assert_eq!(a.as_slice(), [1, 0, 0, 1]);
    /// ```
    pub fn as_array_mut(&mut self) -> ArrayViewMut<'_, T, Rank<R>>
    where
        S: DerefMut,
    {
        ArrayViewMut::from_shape(self.shape.for_array(), self.as_mut_slice()).expect(SHAPE_FITS)
    }
}
