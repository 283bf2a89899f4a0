//! Labelled arrays, whose type says which memory they are in.

mod host;
#[cfg(feature = "ndarray")]
mod ndarray;
mod shape;

use std::fmt;

pub use shape::{Layout, Shape};

use crate::cuda::{DeviceMemory, DeviceType};
use crate::iterations::{Made, Points};
use crate::space::Sealed;
use crate::{Cuda, Error, ExecutionSpace, Iterations, Result, tool};

/// A labelled array of rank `R`, whose elements are in `S`. It is usually named by one of
/// [`HostView`], [`ViewRef`], [`ViewMut`] and [`DeviceView`].
///
/// A view owns or borrows its elements as `S` does. Only those on the host can be indexed.
///
/// ```
/// use onward::{HostSpace, HostView, Threads};
///
/// let mut grid = HostView::<f64, 2>::new("grid", [3, 4]);
/// Threads::new().parallel_for("ramp", (grid.indices(), &mut grid), |([i, j], x)| {
///     *x = (i + j) as f64;
/// });
/// assert_eq!(grid[[2, 3]], 5.0);
/// ```
#[derive(Clone)]
pub struct View<S, const R: usize = 1> {
    label: String,
    shape: Shape<R>,
    /// Has as many elements as the shape.
    storage: S,
}

/// A [`View`] that owns elements on the host.
///
/// ```
/// let mut counts = onward::HostView::<u32>::new("counts", [8]);
/// counts[3] += 1;
/// assert_eq!(counts[3], 1);
/// ```
pub type HostView<T, const R: usize = 1> = View<Vec<T>, R>;

/// A [`View`] that borrows elements on the host.
///
/// ```
/// let pairs = onward::ViewRef::from_slice("pairs", [2, 2], &[1, 2, 3, 4])?;
/// assert_eq!(pairs[[1, 0]], 3);
/// # Ok::<(), onward::Error>(())
/// ```
pub type ViewRef<'a, T, const R: usize = 1> = View<&'a [T], R>;

/// A [`View`] that borrows elements on the host, and can change them.
///
/// ```
/// let mut buffer = [0; 4];
/// onward::ViewMut::from_mut_slice("pairs", [2, 2], &mut buffer)?[[1, 0]] = 7;
/// assert_eq!(buffer, [0, 0, 7, 0]);
/// # Ok::<(), onward::Error>(())
/// ```
pub type ViewMut<'a, T, const R: usize = 1> = View<&'a mut [T], R>;

/// A [`View`] that owns elements on a GPU. The host reaches them only by copying.
///
/// ```
/// # let Ok(cuda) = onward::Cuda::new() else { return Ok(()) };
/// let field = onward::DeviceView::<f32, 3>::zeros(cuda, "field", [8, 8, 8])?;
/// assert_eq!(field.to_host()?[[7, 7, 7]], 0.0);
/// # Ok::<(), onward::Error>(())
/// ```
pub type DeviceView<T, const R: usize = 1> = View<DeviceMemory<T>, R>;

/// Where elements are.
pub enum Place<H, D> {
    Host(H),
    Device(D),
}

/// What the elements of a [`View`] are in: a `Vec`, a slice or [`DeviceMemory`].
///
/// ```
/// use onward::{HostView, Storage, View};
///
/// fn first(view: &View<impl Storage<Element = f64>>) -> onward::Result<f64> {
///     Ok(view.to_host()?[0])
/// }
/// assert_eq!(first(&HostView::new("x", [1])), Ok(0.0));
/// ```
pub trait Storage: Sealed {
    /// The type of the elements.
    type Element;

    #[doc(hidden)]
    fn place(&self) -> Place<&[Self::Element], &DeviceMemory<Self::Element>>;
}

/// [`Storage`] whose elements can be changed.
///
/// ```
/// use onward::{HostView, StorageMut, View, deep_copy};
///
/// fn clear(view: &mut View<impl StorageMut<Element = i32>>) -> onward::Result<()> {
///     let zeros = view.mirror();
///     deep_copy("clear", view, &zeros)
/// }
/// let mut ones = HostView::from_fn("ones", [3], |_| 1);
/// clear(&mut ones)?;
/// assert_eq!(ones.as_slice(), [0; 3]);
/// # Ok::<(), onward::Error>(())
/// ```
pub trait StorageMut: Storage {
    #[doc(hidden)]
    fn place_mut(&mut self) -> Place<&mut [Self::Element], &mut DeviceMemory<Self::Element>>;
}

impl<S, const R: usize> View<S, R> {
    /// What the view is called.
    ///
    /// ```
    /// assert_eq!(onward::HostView::<f64>::new("mass", [4]).label(), "mass");
    /// ```
    pub fn label(&self) -> &str {
        &self.label
    }

    /// Its length along each axis.
    ///
    /// ```
    /// assert_eq!(onward::HostView::<f64, 2>::new("a", [2, 3]).extents(), [2, 3]);
    /// ```
    pub fn extents(&self) -> [usize; R] {
        self.shape.extents()
    }

    /// How many elements it has.
    ///
    /// ```
    /// assert_eq!(onward::HostView::<f64, 2>::new("a", [2, 3]).len(), 6);
    /// ```
    pub fn len(&self) -> usize {
        self.shape.len()
    }

    /// Whether it has none.
    ///
    /// ```
    /// assert!(onward::HostView::<f64, 2>::new("a", [2, 0]).is_empty());
    /// ```
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The order of its elements in memory.
    ///
    /// ```
    /// # use onward::{HostView, Layout};
    /// assert_eq!(HostView::<f64, 2>::new("a", [2, 3]).layout(), Layout::RowMajor);
    /// ```
    pub fn layout(&self) -> Layout {
        self.shape.layout
    }

    /// The same memory and extents, read in another order. Nothing is moved.
    ///
    /// ```
    /// # use onward::{Layout, ViewRef};
    /// let from_fortran = ViewRef::from_slice("a", [2, 2], &[11, 21, 12, 22])?;
    /// assert_eq!(from_fortran.with_layout(Layout::ColumnMajor)[[0, 1]], 12);
    /// # Ok::<(), onward::Error>(())
    /// ```
    #[must_use]
    pub fn with_layout(mut self, layout: Layout) -> Self {
        self.shape.layout = layout;
        self
    }

    /// The index of each element, in the order of the view's memory.
    ///
    /// ```
    /// # use onward::{HostSpace, HostView, Serial, Sum};
    /// let a = HostView::from_fn("a", [3, 3], |_| 2);
    /// let on_diagonal = |([i, j], x): ([usize; 2], &i32)| if i == j { *x } else { 0 };
    /// assert_eq!(Serial.parallel_reduce("trace", (a.indices(), &a), Sum, on_diagonal), 6);
    /// ```
    pub fn indices(&self) -> impl Iterations<Item = [usize; R]> + use<S, R> {
        let (origin, shape) = ([0; R], self.shape);
        Made(move |_: &str| Points { origin, shape })
    }

    pub(crate) fn shape(&self) -> Shape<R> {
        self.shape
    }

    pub(crate) fn storage(&self) -> &S {
        &self.storage
    }

    /// A view of the same label and shape, with other elements.
    fn with_storage<Other>(&self, storage: Other) -> View<Other, R> {
        View {
            label: self.label.clone(),
            shape: self.shape,
            storage,
        }
    }
}

impl<S: Storage, const R: usize> View<S, R> {
    /// A host view of the same label, extents and layout, full of default values.
    ///
    /// ```
    /// let mirror = onward::HostView::from_fn("a", [2, 3], |_| 1.5).mirror();
    /// assert_eq!((mirror.extents(), mirror[[1, 2]]), ([2, 3], 0.0));
    /// ```
    pub fn mirror(&self) -> HostView<S::Element, R>
    where
        S::Element: Clone + Default,
    {
        self.with_storage(vec![Default::default(); self.len()])
    }

    /// A copy on the host. It waits only for the view's own GPU, so a body on the host may call it.
    ///
    /// # Errors
    ///
    /// The failure of a kernel that was waited for.
    ///
    /// ```
    /// # use onward::{DeviceView, HostSpace, Sum, Threads};
    /// # let Ok(cuda) = onward::Cuda::new() else { return Ok(()) };
    /// let on_gpu = DeviceView::<u32>::zeros(cuda, "counts", [100])?;
    /// let on_demand = std::sync::LazyLock::new(|| on_gpu.to_host().unwrap());
    /// assert_eq!(Threads::new().parallel_reduce("total", 0..100, Sum, |i| on_demand[i]), 0);
    /// # Ok::<(), onward::Error>(())
    /// ```
    pub fn to_host(&self) -> Result<HostView<S::Element, R>>
    where
        S::Element: Clone,
    {
        Ok(self.with_storage(match self.storage.place() {
            Place::Host(elements) => elements.to_vec(),
            Place::Device(memory) => tool::report("deep_copy", Cuda::NAME, &self.label, || {
                memory.to_vec(&self.label)
            })?,
        }))
    }

    /// A copy on a GPU. It waits only for that GPU.
    ///
    /// # Errors
    ///
    /// Lack of memory there, or the failure of a kernel that was waited for.
    ///
    /// ```
    /// # let Ok(cuda) = onward::Cuda::new() else { return Ok(()) };
    /// let on_gpu = onward::HostView::from_fn("ramp", [4], |[i]| i).to_device(cuda)?;
    /// assert_eq!(on_gpu.to_host()?.as_slice(), [0, 1, 2, 3]);
    /// # Ok::<(), onward::Error>(())
    /// ```
    pub fn to_device(&self, cuda: Cuda) -> Result<DeviceView<S::Element, R>>
    where
        S::Element: DeviceType,
    {
        let mut on_device = self.with_storage(DeviceMemory::zeros(cuda, &self.label, self.len())?);
        cuda.deep_copy(&self.label, &mut on_device, self)?;
        Ok(on_device)
    }
}

impl<T: DeviceType, const R: usize> DeviceView<T, R> {
    /// Allocates a view on a GPU, with every byte zero.
    ///
    /// # Errors
    ///
    /// If the GPU has too little memory.
    ///
    /// ```
    /// # let Ok(cuda) = onward::Cuda::new() else { return };
    /// assert!(onward::DeviceView::<f64>::zeros(cuda, "small", [1000]).is_ok());
    /// assert!(onward::DeviceView::<f64>::zeros(cuda, "vast", [1 << 50]).is_err());
    /// ```
    pub fn zeros(cuda: Cuda, label: &str, extents: [usize; R]) -> Result<Self> {
        let shape = Shape::new(label, extents, Layout::RowMajor)?;
        Ok(Self {
            label: label.into(),
            shape,
            storage: DeviceMemory::zeros(cuda, label, shape.len())?,
        })
    }
}

/// Shows no elements, which may be millions, or on a GPU.
impl<S, const R: usize> fmt::Debug for View<S, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{:?} ({:?}, {:?})",
            self.label,
            self.extents(),
            self.layout()
        )
    }
}

/// Copies a view, in order with the work of the GPU that either is on, and waits for that.
pub(crate) fn copy<T: Clone, const R: usize>(
    label: &str,
    to: &mut View<impl StorageMut<Element = T>, R>,
    from: &View<impl Storage<Element = T>, R>,
) -> Result<()> {
    if to.len() != from.len() || to.shape.if_multidimensional() != from.shape.if_multidimensional()
    {
        return Err(Error::mismatch(
            label,
            format_args!("cannot copy {from:?} to {to:?}"),
        ));
    }
    match (to.storage.place_mut(), from.storage.place()) {
        (Place::Host(to), Place::Host(from)) => {
            to.clone_from_slice(from);
            Ok(())
        }
        (Place::Host(to), Place::Device(from)) => from.download(label, to),
        (Place::Device(to), Place::Host(from)) => to.upload(label, from),
        (Place::Device(to), Place::Device(from)) => to.copy_from(label, from),
    }
}
