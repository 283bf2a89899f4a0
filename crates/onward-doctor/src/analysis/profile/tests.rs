//! The causes and the gains that are found in the made-up profiles.

use onward_stacks::Write;

use super::fixtures::*;
use super::{Cause, Evidence, SlowKind, Slowdown, slowdown};
use crate::snapshot::profile::{Burst, Construct, Doing, Guarded, Lane, Pool, Profile, Spell};

/// Checks all findings, and gives the analysis. Savings are shares of the run.
#[track_caller]
fn expect(profile: &Profile, expected: &[(SlowKind, f64)]) -> Slowdown {
    let found = slowdown(profile);
    let losses = Vec::from_iter(
        found
            .losses
            .iter()
            .map(|loss| (loss.cause.kind(), loss.saved)),
    );
    let agrees = |(found, expected): (&(SlowKind, f64), &(SlowKind, f64))| {
        found.0 == expected.0 && (found.1 - expected.1).abs() < 0.04
    };
    assert!(
        losses.len() == expected.len() && losses.iter().zip(expected).all(agrees),
        "{losses:?}"
    );
    found
}

fn lines(found: &Slowdown) -> Vec<u32> {
    found.losses[0]
        .places
        .iter()
        .map(|place| place.frame)
        .collect()
}

#[test]
fn an_uneven_loop_would_take_its_mean_share() {
    for threads in [2, 8, 64] {
        let found = expect(&triangle(threads), &[(SlowKind::Imbalance, 0.5)]);
        assert_eq!(lines(&found), [REGION, SWEEP]);
    }
}

#[test]
fn serial_work_and_an_uneven_loop_in_the_same_windows_are_priced_apart() {
    // 40% serial, and then a loop in which the odd threads have a third of the others' work.
    let profile = job(8, 8, |thread, phase| match (thread, phase) {
        (0, ..0.4) => work(SET_UP),
        (_, ..0.4) => spin(),
        (_, 0.6..) if thread % 2 == 1 => spin(),
        _ => in_region(SWEEP),
    });
    let found = expect(
        &profile,
        &[
            (SlowKind::Serial, 0.4 * 7.0 / 8.0),
            (SlowKind::Imbalance, 0.2),
        ],
    );
    assert_eq!(lines(&found), [SET_UP]);
}

#[test]
fn code_that_one_plain_thread_runs_alone_is_serial() {
    let profile = job(4, 4, |thread, phase| match (thread, phase) {
        (0, ..0.5) => work(SET_UP),
        (_, ..0.5) => sleep(Doing::Threads),
        _ => work(SWEEP),
    });
    expect(&profile, &[(SlowKind::Serial, 0.375)]);
}

#[test]
fn a_job_is_not_blamed_for_processors_that_it_never_asked_for() {
    assert_eq!(expect(&job(64, 1, |_, _| work(SWEEP)), &[]).width, 1);
    assert_eq!(expect(&job(64, 4, |_, _| work(SWEEP)), &[]).width, 4);
}

#[test]
fn a_lock_costs_no_more_than_the_processors_could_give() {
    for (cpus, saved) in [(16, 15.0 / 16.0), (4, 0.75)] {
        let profile = job(cpus, 16, |_, phase| match phase {
            ..0.0625 => work(SWEEP),
            _ => sleep(Doing::Lock(Guarded::Gil)),
        });
        expect(&profile, &[(SlowKind::Gil, saved)]);
    }
}

#[test]
fn an_unfair_lock_is_charged_with_the_imbalance_that_it_leaves() {
    let mut profile = job(2, 2, |thread, _| match thread {
        0 => in_region(SWEEP),
        _ => at(MEETING, Doing::Lock(Guarded::Critical)),
    });
    for window in &mut profile.windows[100..] {
        for (slice, spell) in window.slices.iter_mut().zip([spin(), in_region(SWEEP)]) {
            slice.spells = vec![Spell {
                seconds: WINDOW,
                ..spell
            }];
        }
    }
    expect(&profile, &[(SlowKind::Contention, 0.5)]);
}

#[test]
fn a_heartbeat_that_waits_for_the_gil_costs_nothing() {
    let profile = job(8, 2, |thread, phase| match (thread, phase) {
        (0, _) | (_, ..0.005) => work(SWEEP),
        (_, ..0.5) => sleep(Doing::Lock(Guarded::Gil)),
        _ => sleep(Doing::Outside),
    });
    expect(&profile, &[]);
}

#[test]
fn equal_waits_are_a_price_if_they_are_short_and_else_lateness() {
    for (resumed, kind) in [(4, SlowKind::FineGrained), (0, SlowKind::Imbalance)] {
        let mut profile = job(8, 8, |_, phase| {
            if phase < 0.5 {
                in_region(SWEEP)
            } else {
                spin()
            }
        });
        each_slice(&mut profile, |slice| {
            slice.burst = Some(Burst {
                samples: 16,
                waiting: 8,
                resumed,
            })
        });
        let evidence = &expect(&profile, &[(kind, 0.5)]).losses[0].evidence;
        assert!(matches!(
            evidence,
            Evidence::Grain(Construct::Region)
                | Evidence::Shares {
                    is_persistent: false,
                    ..
                }
        ));
    }
}

#[test]
fn writes_are_told_apart_by_their_lines_and_their_bytes() {
    let cause = |stride: u64| {
        let profile = job(4, 4, |thread, _| Spell {
            write: Some(Write {
                address: 0x1000 + stride * u64::from(thread),
                size: 8,
                is_atomic: true,
            }),
            ..work(SWEEP)
        });
        slowdown(&profile).losses.first().map(|loss| loss.cause)
    };
    assert_eq!(
        [0, 8, 64].map(cause),
        [Some(Cause::SharedVariable), Some(Cause::FalseSharing), None]
    );
}

#[test]
fn threads_that_queue_are_pinned_only_if_their_masks_say_so() {
    let mut profile = job(8, 8, |_, _| in_region(SWEEP));
    crowd(&mut profile, 0.25);
    assert!(expect(&profile, &[]).displaced > 0.7);
    profile
        .lanes
        .iter_mut()
        .for_each(|lane| lane.affinity = vec![0, 1]);
    expect(&profile, &[(SlowKind::Pinned, 0.75)]);
}

#[test]
fn more_threads_than_processors_cost_only_what_they_spin() {
    let mut profile = job(4, 16, |_, _| work(SWEEP));
    crowd(&mut profile, 0.25);
    expect(&profile, &[]);
    let mut profile = job(4, 16, |_, phase| {
        if phase < 0.4 {
            in_region(SWEEP)
        } else {
            spin()
        }
    });
    crowd(&mut profile, 0.25);
    for lane in &mut profile.lanes {
        (lane.pid, lane.pool) = (
            lane.number / 4,
            (lane.number % 4 != 0).then_some(Pool::OPENMP),
        );
    }
    let found = expect(&profile, &[(SlowKind::Oversubscribed, 0.6)]);
    assert!(matches!(
        found.losses[0].evidence,
        Evidence::Crowd {
            threads: 16,
            callers: 4,
            processes: 4,
            ..
        }
    ));
}

#[test]
fn a_late_rank_is_shown_where_it_differs_from_the_rest() {
    let mut profile = job(16, 16, |rank, phase| match (rank, phase) {
        (_, ..0.6) => work(SWEEP),
        (5, _) => work(SET_UP),
        _ => at(MEETING, Doing::Ranks),
    });
    as_ranks(&mut profile, 16);
    let found = expect(&profile, &[(SlowKind::SlowRank, 0.375)]);
    assert_eq!(lines(&found)[0], SET_UP);
    assert!(
        matches!(&found.losses[0].evidence, Evidence::Shares { work, is_persistent: true, .. } if work[0].0 == 5)
    );
}

#[test]
fn ranks_that_wait_for_another_machine_are_not_accused() {
    let mut profile = job(4, 4, |_, phase| {
        if phase < 0.5 {
            work(SWEEP)
        } else {
            at(MEETING, Doing::Ranks)
        }
    });
    as_ranks(&mut profile, 8);
    assert!(expect(&profile, &[]).behind_other_ranks > 0.4);
}

#[test]
fn the_way_into_a_tiny_region_is_part_of_its_price() {
    let mut profile = job(8, 8, |_, phase| match phase {
        ..0.5 => spin(),
        _ => Spell {
            enters_region: phase < 0.75,
            ..in_region(SWEEP)
        },
    });
    each_slice(&mut profile, |slice| {
        slice.burst = Some(Burst {
            samples: 16,
            waiting: 8,
            resumed: 4,
        })
    });
    expect(&profile, &[(SlowKind::FineGrained, 0.75)]);
}

#[test]
fn a_thread_that_a_lock_never_lets_in_is_a_worker_if_another_works_in_its_function() {
    for (line, losses) in [(SWEEP, &[(SlowKind::Contention, 0.5)][..]), (SET_UP, &[])] {
        let profile = job(2, 2, |thread, _| match thread {
            0 => work(SWEEP),
            _ => Spell {
                stack: Some(line),
                ..sleep(Doing::Lock(Guarded::Data))
            },
        });
        expect(&profile, losses);
    }
}

#[test]
fn an_empty_profile_is_too_short() {
    assert!(expect(&Profile::default(), &[]).is_too_short);
}

#[test]
fn a_launcher_or_a_ranks_helper_does_not_hide_a_late_rank() {
    for is_launcher in [true, false] {
        for windows in [2, 6, 16] {
            let mut profile = job(2, 2, |rank, phase| match (rank, phase) {
                (0, _) | (_, ..0.333) => work(SWEEP),
                _ => at(MEETING, Doing::Ranks),
            });
            as_ranks(&mut profile, 2);
            let thread = match is_launcher {
                true => Lane {
                    pid: 9,
                    tid: Some(9),
                    ..Lane::default()
                },
                false => Lane {
                    number: 1,
                    ..profile.lanes[0].clone()
                },
            };
            add_sleeper(&mut profile, thread, windows);
            expect(&profile, &[(SlowKind::SlowRank, 0.32)]);
        }
    }
}

#[test]
fn a_logger_does_not_hide_an_imbalance() {
    for wait in [spin(), sleep(Doing::Threads)] {
        for busy in [in_region(SWEEP), work(SWEEP)] {
            let mut profile = job(2, 2, |thread, phase| match (thread, phase) {
                (0, _) | (_, ..0.333) => busy,
                _ => wait,
            });
            let logger = Lane {
                number: 2,
                ..profile.lanes[0].clone()
            };
            add_sleeper(&mut profile, logger, 6);
            expect(&profile, &[(SlowKind::Imbalance, 0.32)]);
        }
    }
}

#[test]
fn waits_are_counted_even_if_they_get_no_cause() {
    let found = expect(&reading(0.4), &[]);
    assert!((found.waiting - 0.2).abs() < 0.01, "{}", found.waiting);
    assert_eq!(found.waiting_at, Some(MEETING));
}

#[test]
fn threads_that_finished_a_region_before_the_profile_began_are_part_of_its_team() {
    for (threads, busy, saved) in [
        (2, &[0][..], 0.5),
        (2, &[1], 0.5),
        (8, &[0, 1], 0.75),
        (8, &[6, 7], 0.75),
    ] {
        let found = expect(
            &partly_asleep(threads, busy, true),
            &[(SlowKind::Imbalance, saved)],
        );
        assert_eq!(lines(&found), [REGION, SWEEP]);
    }
}

#[test]
fn a_thread_that_finishes_a_region_in_a_moment_is_part_of_its_team() {
    let mut profile = partly_asleep(2, &[0], false);
    profile.windows[0].slices[1].spells = profile.windows[0].slices[0].spells.clone();
    expect(&profile, &[(SlowKind::Imbalance, 0.5)]);
}

#[test]
fn a_pools_spare_threads_are_not_part_of_a_smaller_team() {
    assert_eq!(expect(&partly_asleep(8, &[0, 1], false), &[]).width, 2);
    // The team meets and goes on, and the sleepers are not woken.
    let mut profile = partly_asleep(8, &[0, 1], true);
    profile.windows[9].slices[1].spells[0].doing = Doing::Threads;
    assert_eq!(expect(&profile, &[]).width, 2);
}

#[test]
fn a_lock_or_a_variable_in_a_library_is_named_by_the_function_that_the_user_called() {
    let inside = |function, held_up| match &slowdown(&calling(function, held_up)).losses[0].evidence
    {
        Evidence::Threads { inside, .. } => inside.clone(),
        other => panic!("{other:?}"),
    };
    let queues = sleep(Doing::Lock(Guarded::Data));
    let writes = Spell {
        write: Some(Write {
            address: 0x1000,
            size: 4,
            is_atomic: true,
        }),
        ..work(SWEEP)
    };
    for held_up in [queues, writes] {
        for function in ["rand", "fprintf"] {
            assert_eq!(inside(function, held_up).as_deref(), Some(function));
        }
        for function in [
            "pthread_mutex_lock",
            "std::lock_guard::lock_guard",
            "omp_set_lock",
        ] {
            assert_eq!(inside(function, held_up), None);
        }
    }
}
