//! Made-up profiles of jobs whose gains can be worked out by hand, on more cores than a test has.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use crate::snapshot::profile::{
    CallNode, Construct, Doing, Lane, Pool, Profile, Slice, Spell, Window,
};
use crate::snapshot::{Frame, Rank};

pub(super) const WINDOW: f64 = 0.025;
pub(super) const SAMPLES: usize = 5;

/// The lines of the made-up program, each in a function of its own.
pub(super) const REGION: u32 = 0;
pub(super) const SWEEP: u32 = 1;
pub(super) const SET_UP: u32 = 2;
pub(super) const MEETING: u32 = 3;

pub(super) fn at(line: u32, doing: Doing) -> Spell {
    Spell {
        doing,
        stack: Some(line),
        ..Spell::default()
    }
}

pub(super) fn work(line: u32) -> Spell {
    at(line, Doing::Work)
}

pub(super) fn in_region(line: u32) -> Spell {
    Spell {
        region: Some(REGION),
        ..work(line)
    }
}

pub(super) fn spin() -> Spell {
    at(MEETING, Doing::Threads)
}

pub(super) fn sleep(doing: Doing) -> Spell {
    Spell {
        is_asleep: true,
        ..at(MEETING, doing)
    }
}

/// A job on `cpus` processors. `doing` is given a thread and a phase from 0 to 1. Each sample gets a
/// phase at random, as in a program whose steps are much shorter than the time between samples.
pub(super) fn job(cpus: u32, threads: u32, doing: impl Fn(u32, f64) -> Spell) -> Profile {
    let frame = |line| Frame {
        function: Some(format!("function{line}")),
        file: Some("made_up.c".into()),
        line: Some(line),
        user: true,
        ..Frame::default()
    };
    let lane = |number| Lane {
        pid: 1,
        tid: Some(number + 1),
        number,
        ..Lane::default()
    };
    let mut profile = Profile {
        cpus,
        is_sampled: true,
        lanes: (0..threads).map(lane).collect(),
        frames: (0..=MEETING).map(frame).collect(),
        calls: (0..=MEETING)
            .map(|frame| CallNode {
                frame,
                caller: None,
            })
            .collect(),
        ..Profile::default()
    };
    for window in 0..200 {
        let slice = |lane| {
            let spell = |sample| {
                let lot =
                    BuildHasherDefault::<DefaultHasher>::default().hash_one((window, lane, sample));
                Spell {
                    seconds: WINDOW / SAMPLES as f64,
                    ..doing(lane, lot as f64 / u64::MAX as f64)
                }
            };
            Slice {
                lane,
                spells: (0..SAMPLES).map(spell).collect(),
                ..Slice::default()
            }
        };
        profile.record(Window {
            seconds: WINDOW,
            span: WINDOW,
            slices: (0..threads).map(slice).collect(),
        });
    }
    profile
}

pub(super) fn each_slice(profile: &mut Profile, change: impl FnMut(&mut Slice)) {
    profile
        .windows
        .iter_mut()
        .flat_map(|window| &mut window.slices)
        .for_each(change);
}

/// Has each thread run for only this share of its time, and queue for the rest.
pub(super) fn crowd(profile: &mut Profile, share: f64) {
    each_slice(profile, |slice| {
        slice
            .spells
            .iter_mut()
            .for_each(|spell| spell.seconds *= share);
        slice.queued = WINDOW * (1.0 - share);
    });
}

pub(super) fn as_ranks(profile: &mut Profile, size: u32) {
    for lane in &mut profile.lanes {
        lane.rank = Some(Rank {
            job: 0,
            size,
            number: lane.number,
        });
        (lane.pid, lane.number) = (lane.number + 1, 0);
    }
}

/// A loop whose work grows with the thread's number, so that the mean is half the largest.
pub(crate) fn triangle(threads: u32) -> Profile {
    job(threads, threads, |thread, phase| {
        match phase < f64::from(thread) / f64::from(threads - 1) {
            true => in_region(SWEEP),
            false => spin(),
        }
    })
}

/// Adds a thread that works in the first `windows`, and then sleeps. Every thread queues for an instant.
pub(super) fn add_sleeper(profile: &mut Profile, thread: Lane, windows: usize) {
    let lane = profile.lanes.len() as u32;
    profile.lanes.push(thread);
    for (index, window) in profile.windows.iter_mut().enumerate() {
        let spell = if index < windows {
            work(SET_UP)
        } else {
            sleep(Doing::Outside)
        };
        window.slices.push(Slice {
            lane,
            spells: vec![Spell {
                seconds: WINDOW,
                ..spell
            }],
            ..Slice::default()
        });
    }
    each_slice(profile, |slice| slice.queued = WINDOW / 1000.0);
}

/// A team that spins for this share of the run, while its first thread reads a file.
pub(crate) fn reading(share: f64) -> Profile {
    let mut profile = job(2, 2, |_, _| in_region(SWEEP));
    for window in &mut profile.windows[..(200.0 * share) as usize] {
        for (slice, spell) in window
            .slices
            .iter_mut()
            .zip([sleep(Doing::Outside), spin()])
        {
            slice.spells = vec![Spell {
                seconds: WINDOW,
                ..spell
            }];
        }
    }
    profile
}

/// A team of `threads`, of which those that are not `busy` sleep throughout.
pub(super) fn partly_asleep(threads: u32, busy: &[u32], is_attached: bool) -> Profile {
    let mut profile = job(threads, threads, |thread, _| match busy.contains(&thread) {
        true => in_region(SWEEP),
        false => sleep(Doing::Threads),
    });
    profile.is_attached = is_attached;
    profile.lanes[1..]
        .iter_mut()
        .for_each(|lane| lane.pool = Some(Pool::OPENMP));
    profile
}

/// Threads that spend half their time on `held_up`, in a library's `function` that their loop calls.
pub(crate) fn calling(function: &str, held_up: Spell) -> Profile {
    let mut profile = job(2, 2, |_, phase| match phase {
        ..0.5 => work(SWEEP),
        _ => Spell {
            stack: Some(MEETING + 2),
            ..held_up
        },
    });
    for (name, caller) in [(function, SWEEP), ("inner", MEETING + 1)] {
        profile.calls.push(CallNode {
            frame: profile.frames.len() as u32,
            caller: Some(caller),
        });
        profile.frames.push(Frame {
            function: Some(name.into()),
            module: Some("/lib/libc.so.6".into()),
            ..Frame::default()
        });
    }
    profile
}

/// A loop that spends half its time fetching chunks.
pub(crate) fn tiny_chunks(threads: u32) -> Profile {
    job(threads, threads, |_, phase| match phase {
        ..0.5 => in_region(SWEEP),
        _ => Spell {
            doing: Doing::Overhead(Construct::Chunk),
            ..in_region(MEETING)
        },
    })
}
