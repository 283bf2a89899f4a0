//! Who is in a team. A team only ever gains members.

use std::cell::{Cell, RefCell};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32};

use super::gate::Opening;
use super::worker::Worker;
use super::{Member, Team};
use crate::arch::Padded;
use crate::link::Link;
use crate::sync::arrivals::Tree;
use crate::{fork, message};

/// Everything that is sized by the number of members.
pub(crate) struct Roster {
    /// They live as long as the team.
    pub members: Box<[Link<Member>]>,
    /// Their thread ids. Only the doctor reads them, so every access is relaxed.
    pub(super) ids: Box<[AtomicU32]>,
    pub(super) barrier: Tree,
    /// Apart from `barrier`, so that a thread at the region's end is never taken for one at a
    /// barrier.
    pub(super) join: Tree,
}

#[derive(Default)]
pub(super) struct Staff {
    current: AtomicPtr<Roster>,
    /// Only the leader uses these.
    pub own: Padded<Books>,
}

#[derive(Default)]
pub(super) struct Books {
    /// The gate's value, kept here since reading the gate would take its line from the workers
    /// twice.
    pub opening: Cell<Option<Opening>>,
    /// Workers that the region has counted against the thread limit.
    pub reserved: Cell<u32>,
    /// What the region's job refers to, when the call that started it has returned.
    pub keepsake: Cell<Option<Box<dyn std::any::Any>>>,
    pub workers: RefCell<Vec<Worker>>,
    #[expect(clippy::vec_box, reason = "members are linked to, and must not move")]
    members: RefCell<Vec<Box<Member>>>,
    /// Old ones too: a worker that is slow to notice a region's end may still be reading one.
    #[expect(clippy::vec_box, reason = "rosters are pointed at, and must not move")]
    rosters: RefCell<Vec<Box<Roster>>>,
}

impl Staff {
    #[inline]
    pub fn roster(&self) -> &Roster {
        // SAFETY: `found` has set it, and `rosters` owns it. Acquire pairs with `publish`.
        unsafe { &*self.current.load(Acquire) }
    }

    /// Seats the calling thread as the leader.
    pub fn found(&self, team: &Team) {
        self.own.members.borrow_mut().push(Member::new(team, 0));
        self.publish(&[AtomicU32::new(fork::thread_id())]);
    }

    /// Starts workers until the team has `size` members, and returns how many of those it has.
    #[inline]
    pub fn grow(&self, team: &Team, size: u32) -> u32 {
        if size as usize <= self.roster().members.len() {
            size
        } else {
            self.hire(team, size)
        }
    }

    #[cold]
    fn hire(&self, team: &Team, size: u32) -> u32 {
        let before = self.roster().members.len() as u32;
        let mut seated = before;
        while seated < size {
            let member = Member::new(team, seated);
            match Worker::start(team, &member) {
                Ok(worker) => self.own.workers.borrow_mut().push(worker),
                Err(error) => {
                    static WARNING: message::Once = message::Once::new();
                    WARNING.warn(format_args!(
                        "cannot start a thread ({error}), so a team of {size} has {seated}; \
                             check `ulimit -u`, `ulimit -v` and OMP_STACKSIZE"
                    ));
                    break;
                }
            }
            self.own.members.borrow_mut().push(member);
            seated += 1;
        }
        if seated > before {
            self.publish(&self.roster().ids);
        }
        seated
    }

    fn publish(&self, known_ids: &[AtomicU32]) {
        let members = self.own.members.borrow();
        let id = |num: usize| AtomicU32::new(known_ids.get(num).map_or(0, |id| id.load(Relaxed)));
        let mut rosters = self.own.rosters.borrow_mut();
        rosters.push(Box::new(Roster {
            // SAFETY: the members are boxed, and are dropped with the rosters.
            members: members
                .iter()
                .map(|member| unsafe { Link::new(&**member) })
                .collect(),
            ids: (0..members.len()).map(id).collect(),
            barrier: Tree::new(members.len() as u32),
            join: Tree::new(members.len() as u32),
        }));
        let roster: &Roster = rosters.last().expect("just pushed");
        // Release shows the contents to a worker that looks between regions.
        self.current
            .store(std::ptr::from_ref(roster).cast_mut(), Release);
    }
}
