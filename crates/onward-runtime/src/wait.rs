//! The one way in which the runtime waits for an event: spin, then say what for, then sleep.

use onward_waits::{Kind, Record};

use crate::sync::platform::Reason;
use crate::sync::signal::{Signal, Topics};
use crate::sync::spin::{self, Spinner};

/// What a waiter found when it looked.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Found {
    /// What it waits for.
    Event,
    /// Something useful to do meanwhile, which it has done.
    Work,
    Nothing,
}

/// How hard a waiter looks for work.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Look {
    /// Where work is likely, and without getting in anybody's way.
    Glance,
    /// Everywhere, because it sleeps if it finds none.
    Search,
}

/// A record that says only what kind of wait this is.
pub fn record(kind: Kind) -> Record {
    Record {
        kind: kind as u32,
        ..Record::default()
    }
}

/// Returns once `look` finds the event, or `reason` gives none for sleeping. Whoever makes the
/// event happen, or makes work, must notify `signal` of one of `topics`.
#[inline(always)]
pub(crate) fn wait(
    signal: &Signal,
    topics: Topics,
    mut look: impl FnMut(Look) -> Found,
    mut reason: impl FnMut() -> Option<Reason>,
) {
    let mut spinner = Spinner::default();
    let mut drowsy = None;
    loop {
        match (
            look(if drowsy.is_some() {
                Look::Search
            } else {
                Look::Glance
            }),
            drowsy.take(),
        ) {
            (Found::Event, _) => return,
            (Found::Work, _) => spinner = Spinner::default(),
            (Found::Nothing, None) if spinner.spin() => {}
            (Found::Nothing, None) => drowsy = Some(signal.prepare(topics)),
            (Found::Nothing, Some(drowsy)) => {
                let Some(reason) = reason() else { return };
                let idle = matches!(&reason, Reason::Recorded(r) if r.kind == Kind::Idle as u32);
                if idle {
                    spin::worker_rests();
                }
                drowsy.sleep(&reason);
                if idle {
                    spin::worker_woke();
                }
            }
        }
    }
}

impl From<bool> for Found {
    #[inline]
    fn from(happened: bool) -> Self {
        if happened { Self::Event } else { Self::Nothing }
    }
}
