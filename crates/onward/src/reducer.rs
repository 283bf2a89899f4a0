//! Ways to combine the values of a loop's iterations.

use crate::cuda::DeviceReducer;

/// An operation for reductions and scans, and its neutral value.
///
/// The operation must be associative, up to rounding. Scans keep the iterations' order, as do
/// reductions on the host under [`Schedule::Static`](crate::Schedule::Static); other reductions
/// also need it to be commutative.
///
/// ```
/// use onward::{HostSpace, Reducer, Threads};
///
/// struct All;
///
/// impl Reducer<bool> for All {
///     fn identity(&self) -> bool {
///         true
///     }
///
///     fn combine(&self, a: bool, b: bool) -> bool {
///         a && b
///     }
/// }
///
/// assert!(Threads::new().parallel_reduce("finite", &[1.0, 2.5], All, |x| f64::is_finite(*x)));
/// ```
pub trait Reducer<T>: Sync {
    /// The value that changes nothing, which is the result of an empty loop.
    fn identity(&self) -> T;

    /// Combines the values of earlier iterations with those of later ones.
    fn combine(&self, a: T, b: T) -> T;
}

/// Adds numbers.
///
/// ```
/// # use onward::{HostSpace, Serial, Sum};
/// assert_eq!(Serial.parallel_reduce("sum", 1..5, Sum, |i| i), 10);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Sum;

/// Multiplies numbers.
///
/// ```
/// # use onward::{HostSpace, Product, Serial};
/// assert_eq!(Serial.parallel_reduce("factorial", 1..5, Product, |i| i), 24);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Product;

/// Finds the least number. NaNs are passed over.
///
/// ```
/// # use onward::{HostSpace, Min, Serial};
/// assert_eq!(Serial.parallel_reduce("least", &[2.0, f64::NAN, 1.0], Min, |x| *x), 1.0);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Min;

/// Finds the greatest number. NaNs are passed over.
///
/// ```
/// # use onward::{HostSpace, Max, Serial};
/// assert_eq!(Serial.parallel_reduce("greatest", &[-3, -1, -2], Max, |x| *x), -1);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Max;

/// A reducer made of a neutral value and a closure.
///
/// ```
/// use onward::{Fold, HostSpace, Threads};
///
/// let errors = [0.1, 0.7, 0.3];
/// let worse = Fold((0.0, 0), |a: (f64, usize), b: (f64, usize)| if b.0 > a.0 { b } else { a });
/// let worst = Threads::new().parallel_reduce("worst", 0..3, worse, |i| (errors[i], i));
/// assert_eq!(worst, (0.7, 1));
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Fold<T, F>(pub T, pub F);

impl<T: Clone + Sync, F: Fn(T, T) -> T + Sync> Reducer<T> for Fold<T, F> {
    #[inline]
    fn identity(&self) -> T {
        self.0.clone()
    }

    #[inline]
    fn combine(&self, a: T, b: T) -> T {
        (self.1)(a, b)
    }
}

macro_rules! reducer {
    ($name:ident, $type:ty, $identity:expr, $combine:expr, $on_device:literal) => {
        impl Reducer<$type> for $name {
            #[inline]
            fn identity(&self) -> $type {
                $identity
            }

            #[inline]
            fn combine(&self, a: $type, b: $type) -> $type {
                $combine(a, b)
            }
        }

        impl DeviceReducer<$type> for $name {
            const COMBINE: &'static str = $on_device;
        }
    };
}

macro_rules! reducers {
    ($least:ident, $greatest:ident: $($type:ty),*) => {$(
        reducer!(Sum, $type, 0 as $type, std::ops::Add::add, "a + b");
        reducer!(Product, $type, 1 as $type, std::ops::Mul::mul, "a * b");
        reducer!(Min, $type, <$type>::$greatest, <$type>::min, "b < a || a != a ? b : a");
        reducer!(Max, $type, <$type>::$least, <$type>::max, "a < b || a != a ? b : a");
    )*};
}

reducers!(MIN, MAX: i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize);
reducers!(NEG_INFINITY, INFINITY: f32, f64);
