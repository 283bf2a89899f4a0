//! The `schedule` clause.

/// How iterations are dealt out, numbered as `omp_sched_t` is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Policy {
    /// By thread number alone.
    Static = 1,
    /// A chunk at a time, to whoever asks.
    Dynamic = 2,
    /// Likewise, in chunks that shrink.
    Guided = 3,
    /// The runtime's choice, which is static.
    Auto = 4,
}

/// What a loop needs of the order of its iterations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Order {
    /// Nothing, so threads may steal from one another.
    Any,
    /// Each thread gets its chunks in order.
    Monotonic,
    /// That, and the loop has `ordered` blocks.
    Ordered,
}

/// A loop's schedule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Schedule {
    /// How iterations are dealt out.
    pub policy: Policy,
    /// The size of a chunk; zero for the policy's default.
    pub chunk: u64,
    /// What the loop needs of their order.
    pub order: Order,
}

impl Policy {
    /// The policy that OpenMP gives this number.
    pub fn from_number(number: u32) -> Option<Self> {
        [Self::Static, Self::Dynamic, Self::Guided, Self::Auto]
            .into_iter()
            .find(|&policy| policy as u32 == number)
    }
}

impl Schedule {
    /// The same schedule, for a loop that needs at least `order`.
    #[inline]
    pub fn needing(self, order: Order) -> Self {
        Self {
            order: self.order.max(order),
            ..self
        }
    }
}
