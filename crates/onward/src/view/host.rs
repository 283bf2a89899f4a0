//! Making and indexing views on the host.

use std::ops::{Deref, DerefMut, Index, IndexMut};

use super::{HostView, Layout, Place, Shape, Storage, StorageMut, View, ViewMut, ViewRef};
use crate::cuda::DeviceMemory;
use crate::space::Sealed;
use crate::{Error, Result};

macro_rules! storage {
    ($($type:ty),*) => {$(
        impl<T> Sealed for $type {}

        impl<T> Storage for $type {
            type Element = T;

            fn place(&self) -> Place<&[T], &DeviceMemory<T>> {
                Place::Host(self)
            }
        }
    )*};
}

storage!(Vec<T>, &[T], &mut [T]);

impl<T> StorageMut for Vec<T> {
    fn place_mut(&mut self) -> Place<&mut [T], &mut DeviceMemory<T>> {
        Place::Host(self)
    }
}

impl<T> StorageMut for &mut [T] {
    fn place_mut(&mut self) -> Place<&mut [T], &mut DeviceMemory<T>> {
        Place::Host(self)
    }
}

impl<T, const R: usize> HostView<T, R> {
    /// Allocates a view full of default values. A body may do so.
    ///
    /// # Panics
    ///
    /// If the extents are too large for the address space.
    ///
    /// ```
    /// let cube = onward::HostView::<f32, 3>::new("cube", [2, 3, 4]);
    /// assert_eq!(cube[[1, 2, 3]], 0.0);
    /// ```
    #[track_caller]
    pub fn new(label: &str, extents: [usize; R]) -> Self
    where
        T: Clone + Default,
    {
        let shape = Shape::expect(label, extents, Layout::RowMajor);
        let (label, storage) = (label.into(), vec![T::default(); shape.len()]);
        Self {
            label,
            shape,
            storage,
        }
    }

    /// As [`View::new`], with each element made from its index, one after another.
    ///
    /// ```
    /// let identity = onward::HostView::from_fn("identity", [2, 2], |[i, j]| u8::from(i == j));
    /// assert_eq!(identity.as_slice(), [1, 0, 0, 1]);
    /// ```
    #[track_caller]
    pub fn from_fn(label: &str, extents: [usize; R], make: impl FnMut([usize; R]) -> T) -> Self {
        let shape = Shape::expect(label, extents, Layout::RowMajor);
        let points = (0..shape.len()).map(|offset| shape.point(offset));
        let (label, storage) = (label.into(), points.map(make).collect());
        Self {
            label,
            shape,
            storage,
        }
    }

    /// Takes over a vector in row-major order, without a copy.
    ///
    /// # Errors
    ///
    /// If the extents do not fit its length.
    ///
    /// ```
    /// let a = onward::HostView::from_vec("a", [2, 2], vec![1, 2, 3, 4])?;
    /// assert_eq!(a[[0, 1]], 2);
    /// # Ok::<(), onward::Error>(())
    /// ```
    pub fn from_vec(label: &str, extents: [usize; R], elements: Vec<T>) -> Result<Self> {
        Self::around(label, extents, elements)
    }

    /// Gives up the elements, in the order of the layout, without a copy.
    ///
    /// ```
    /// assert_eq!(onward::HostView::from_fn("a", [3], |[i]| i).into_vec(), [0, 1, 2]);
    /// ```
    pub fn into_vec(self) -> Vec<T> {
        self.storage
    }
}

impl<'a, T, const R: usize> ViewRef<'a, T, R> {
    /// Borrows a slice in row-major order.
    ///
    /// # Errors
    ///
    /// If the extents do not fit its length.
    ///
    /// ```
    /// let a = onward::ViewRef::from_slice("a", [3, 1], &[7, 8, 9])?;
    /// assert_eq!(a[[2, 0]], 9);
    /// # Ok::<(), onward::Error>(())
    /// ```
    pub fn from_slice(label: &str, extents: [usize; R], elements: &'a [T]) -> Result<Self> {
        Self::around(label, extents, elements)
    }
}

impl<'a, T, const R: usize> ViewMut<'a, T, R> {
    /// As [`View::from_slice`], for a slice that the view may change.
    ///
    /// ```
    /// let mut buffer = [0; 2];
    /// onward::ViewMut::from_mut_slice("a", [2], &mut buffer)?[1] = 5;
    /// assert_eq!(buffer, [0, 5]);
    /// # Ok::<(), onward::Error>(())
    /// ```
    pub fn from_mut_slice(label: &str, extents: [usize; R], elements: &'a mut [T]) -> Result<Self> {
        Self::around(label, extents, elements)
    }
}

impl<T, S: Deref<Target = [T]>, const R: usize> View<S, R> {
    pub(super) fn around(label: &str, extents: [usize; R], storage: S) -> Result<Self> {
        let (shape, len) = (Shape::new(label, extents, Layout::RowMajor)?, storage.len());
        if shape.len() != len {
            let cause = format!("the extents {extents:?} do not fit {len} elements");
            return Err(Error::mismatch(label, cause));
        }
        let label = label.into();
        Ok(Self {
            label,
            shape,
            storage,
        })
    }

    /// The elements, in the order of the layout.
    ///
    /// ```
    /// let a = onward::HostView::from_fn("a", [2, 2], |[i, _]| i);
    /// assert_eq!(a.as_slice(), [0, 0, 1, 1]);
    /// ```
    pub fn as_slice(&self) -> &[T] {
        &self.storage
    }

    /// The element at an index, if that is within the extents.
    ///
    /// ```
    /// let a = onward::HostView::<u8, 2>::new("a", [2, 3]);
    /// assert_eq!((a.get([1, 2]), a.get([0, 3])), (Some(&0), None));
    /// ```
    #[inline]
    pub fn get(&self, index: [usize; R]) -> Option<&T> {
        self.storage.get(self.shape.offset(index)?)
    }

    #[inline]
    #[track_caller]
    fn offset(&self, index: [usize; R]) -> usize {
        match self.shape.offset(index) {
            Some(offset) => offset,
            None => self.out_of_bounds(index),
        }
    }

    #[cold]
    #[track_caller]
    fn out_of_bounds(&self, index: [usize; R]) -> ! {
        panic!("the index {index:?} is outside {self:?}")
    }
}

impl<T, S: DerefMut<Target = [T]>, const R: usize> View<S, R> {
    /// As [`View::as_slice`], to change them.
    ///
    /// ```
    /// let mut a = onward::HostView::<u8, 2>::new("a", [2, 3]);
    /// a.as_mut_slice().fill(1);
    /// assert_eq!(a[[1, 2]], 1);
    /// ```
    pub fn as_mut_slice(&mut self) -> &mut [T] {
        &mut self.storage
    }
}

impl<T, S: Deref<Target = [T]>, const R: usize> Index<[usize; R]> for View<S, R> {
    type Output = T;

    #[inline]
    fn index(&self, index: [usize; R]) -> &T {
        &self.storage[self.offset(index)]
    }
}

impl<T, S: DerefMut<Target = [T]>, const R: usize> IndexMut<[usize; R]> for View<S, R> {
    #[inline]
    fn index_mut(&mut self, index: [usize; R]) -> &mut T {
        let offset = self.offset(index);
        &mut self.storage[offset]
    }
}

impl<T, S: Deref<Target = [T]>> Index<usize> for View<S> {
    type Output = T;

    #[inline]
    fn index(&self, index: usize) -> &T {
        &self[[index]]
    }
}

impl<T, S: DerefMut<Target = [T]>> IndexMut<usize> for View<S> {
    #[inline]
    fn index_mut(&mut self, index: usize) -> &mut T {
        &mut self[[index]]
    }
}
