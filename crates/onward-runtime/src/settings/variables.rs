//! The one table of environment variables: how each is read, and how it is shown.

use std::fmt::{Display, Write};
use std::time::Duration;

use super::parse::{self, boolean, choice, number};
use super::{MOST_ACTIVE_LEVELS, OPENMP_VERSION, Offload, Settings};
use crate::memory::Allocator;
use crate::places::{self, Bind};
use crate::{Order, message};

struct Variable {
    name: &'static str,
    /// What a value must be, for the warning about one that is not.
    expected: &'static str,
    /// Changes nothing unless the whole value is good.
    read: fn(&mut Settings, &str) -> Option<()>,
    show: fn(&Settings) -> String,
}

const BOOLEAN: &str = "true or false";
const POSITIVE: &str = "a number above zero";
const NATURAL: &str = "a whole number";
const SIZE: &str = "a size such as 512K, 16M or 1G";
const ANYTHING: &str = "any text";

fn set<T>(place: &mut T, value: Option<T>) -> Option<()> {
    value.map(|value| *place = value)
}

fn upper(value: impl std::fmt::Debug) -> String {
    format!("{value:?}").to_uppercase()
}

fn joined<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items
        .into_iter()
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(",")
}

fn show_places(settings: &Settings) -> String {
    joined(
        settings
            .places
            .iter()
            .map(|place| format!("{{{}}}", joined(place.iter()))),
    )
}

fn show_patience(settings: &Settings) -> String {
    if settings.patience == Duration::MAX {
        "infinite".into()
    } else {
        format!("{}us", settings.patience.as_micros())
    }
}

const fn stack_size(name: &'static str) -> Variable {
    Variable {
        name,
        expected: SIZE,
        read: |s, text| set(s.stack_size.get_mut(), parse::stack_size(text)),
        show: |s| format!("{}K", s.stack_size() >> 10),
    }
}

/// Where two variables set the same thing, the later row wins: the standard's over a vendor's for
/// places and stacks, and an exact spinning time over a policy.
const VARIABLES: &[Variable] = &[
    Variable {
        name: "OMP_DYNAMIC",
        expected: BOOLEAN,
        read: |s, text| set(&mut s.controls.dynamic, boolean(text)),
        show: |s| upper(s.controls.dynamic),
    },
    Variable {
        name: "OMP_NESTED",
        expected: BOOLEAN,
        read: |s, text| {
            set(
                &mut s.max_active_levels,
                boolean(text).map(|nested| Some(if nested { MOST_ACTIVE_LEVELS } else { 1 })),
            )
        },
        show: |s| upper(s.controls.max_active_levels > 1),
    },
    Variable {
        name: "OMP_NUM_THREADS",
        expected: "numbers above zero, separated by commas",
        read: |s, text| set(&mut s.threads, parse::list(text, |item| number(item, 1))),
        show: |s| joined(&s.threads),
    },
    Variable {
        name: "OMP_SCHEDULE",
        expected: "[monotonic:|nonmonotonic:]static|dynamic|guided|auto[,chunk]",
        read: |s, text| {
            parse::schedule(text)
                .map(|(policy, chunk, order)| s.controls.set_schedule(policy, chunk, order))
        },
        show: |s| {
            let schedule = s.controls.schedule();
            let modifier = if schedule.order == Order::Any {
                ""
            } else {
                "MONOTONIC:"
            };
            let chunk = if schedule.chunk == 0 {
                String::new()
            } else {
                format!(",{}", schedule.chunk)
            };
            format!("{modifier}{}{chunk}", upper(schedule.policy))
        },
    },
    Variable {
        name: "GOMP_CPU_AFFINITY",
        expected: "usable CPUs, such as 0 3 4-15:2",
        read: |s, text| set(&mut s.places, places::parse::cpu_list(text, &s.cpus)),
        show: show_places,
    },
    Variable {
        name: "KMP_AFFINITY",
        expected: "none, compact, scatter, balanced or explicit, with granularity=, proclist=[...] or verbose",
        read: |s, text| {
            let asked = places::parse::kmp_affinity(text, &s.cpus)?;
            s.display_affinity = asked.verbose;
            if asked.bind != Bind::False {
                (s.places, s.binds) = (asked.places, vec![asked.bind]);
            }
            Some(())
        },
        show: show_places,
    },
    Variable {
        name: "OMP_PROC_BIND",
        expected: "true, false, or a list of primary, close and spread",
        read: |s, text| set(&mut s.binds, parse::binds(text)),
        show: |s| joined(s.binds.iter().map(upper)),
    },
    Variable {
        name: "OMP_PLACES",
        expected: "threads, cores, ll_caches, numa_domains, sockets, or usable CPUs such as {0,1},{2:2}",
        read: |s, text| set(&mut s.places, places::parse::places(text, &s.cpus)),
        show: show_places,
    },
    stack_size("GOMP_STACKSIZE"),
    stack_size("KMP_STACKSIZE"),
    stack_size("OMP_STACKSIZE"),
    Variable {
        name: "KMP_LIBRARY",
        expected: "throughput, turnaround or serial",
        read: |s, text| {
            match choice(text, &[("throughput", 0), ("turnaround", 1), ("serial", 2)])? {
                1 => s.patience = Duration::MAX,
                2 => s.threads = vec![1],
                _ => {}
            }
            Some(())
        },
        show: |s| {
            if s.patience == Duration::MAX {
                "turnaround"
            } else {
                "throughput"
            }
            .into()
        },
    },
    Variable {
        name: "OMP_WAIT_POLICY",
        expected: "active or passive",
        read: |s, text| {
            set(
                &mut s.patience,
                choice(
                    text,
                    &[("active", Duration::MAX), ("passive", Duration::ZERO)],
                ),
            )
        },
        show: |s| {
            if s.patience == Duration::MAX {
                "ACTIVE"
            } else {
                "PASSIVE"
            }
            .into()
        },
    },
    Variable {
        name: "GOMP_SPINCOUNT",
        expected: "a count such as 10000 or 1M, or infinite",
        // One of libgomp's spins is a pause instruction, which takes some 20 ns.
        read: |s, text| {
            set(
                &mut s.patience,
                parse::patience(
                    text,
                    20,
                    &[
                        ("", 1),
                        ("k", 1_000),
                        ("m", 1_000_000),
                        ("g", 1_000_000_000),
                        ("t", 1_000_000_000_000),
                    ],
                ),
            )
        },
        show: show_patience,
    },
    Variable {
        name: "KMP_BLOCKTIME",
        expected: "a time such as 200, 5ms or 50us, or infinite",
        read: |s, text| {
            set(
                &mut s.patience,
                parse::patience(text, 1_000, &[("", 1_000), ("ms", 1_000), ("us", 1)]),
            )
        },
        show: show_patience,
    },
    Variable {
        name: "KMP_ALL_THREADS",
        expected: POSITIVE,
        read: |s, text| set(&mut s.controls.thread_limit, number(text, 1)),
        show: |s| s.controls.thread_limit.to_string(),
    },
    Variable {
        name: "OMP_THREAD_LIMIT",
        expected: POSITIVE,
        read: |s, text| set(&mut s.controls.thread_limit, number(text, 1)),
        show: |s| s.controls.thread_limit.to_string(),
    },
    Variable {
        name: "OMP_MAX_ACTIVE_LEVELS",
        expected: NATURAL,
        read: |s, text| {
            set(
                &mut s.max_active_levels,
                number(text, 0).map(|levels| Some(levels.try_into().unwrap_or(MOST_ACTIVE_LEVELS))),
            )
        },
        show: |s| s.controls.max_active_levels.to_string(),
    },
    Variable {
        name: "OMP_NUM_TEAMS",
        expected: POSITIVE,
        read: |s, text| set(s.teams.get_mut(), number(text, 1)),
        show: |s| s.teams().to_string(),
    },
    Variable {
        name: "OMP_TEAMS_THREAD_LIMIT",
        expected: POSITIVE,
        read: |s, text| set(s.teams_thread_limit.get_mut(), number(text, 1)),
        show: |s| s.teams_thread_limit().to_string(),
    },
    Variable {
        name: "OMP_CANCELLATION",
        expected: BOOLEAN,
        read: |s, text| set(&mut s.cancellation, boolean(text)),
        show: |s| upper(s.cancellation),
    },
    Variable {
        name: "OMP_DEFAULT_DEVICE",
        expected: NATURAL,
        read: |s, text| {
            set(
                &mut s.controls.device,
                number(text, 0).map(u32::cast_signed),
            )
        },
        show: |s| s.controls.device.to_string(),
    },
    Variable {
        name: "OMP_MAX_TASK_PRIORITY",
        expected: NATURAL,
        read: |s, text| set(&mut s.max_task_priority, number(text, 0)),
        show: |s| s.max_task_priority.to_string(),
    },
    Variable {
        name: "OMP_DISPLAY_AFFINITY",
        expected: BOOLEAN,
        read: |s, text| set(&mut s.display_affinity, boolean(text)),
        show: |s| upper(s.display_affinity),
    },
    Variable {
        name: "OMP_AFFINITY_FORMAT",
        expected: ANYTHING,
        read: |s, text| set(&mut s.affinity_format, Some(text.into())),
        show: |s| s.affinity_format.clone(),
    },
    Variable {
        name: "OMP_ALLOCATOR",
        expected: "a predefined allocator, or a memory space with traits",
        read: |s, text| set(&mut s.controls.allocator, parse::allocator(text)),
        show: |s| {
            Allocator::NAMES
                .get(s.controls.allocator.0 - 1)
                .copied()
                .unwrap_or("an allocator with traits")
                .into()
        },
    },
    Variable {
        name: "OMP_TARGET_OFFLOAD",
        expected: "default, mandatory or disabled",
        read: |s, text| {
            set(
                &mut s.offload,
                choice(
                    text,
                    &[
                        ("default", Offload::Default),
                        ("mandatory", Offload::Mandatory),
                        ("disabled", Offload::Disabled),
                    ],
                ),
            )
        },
        show: |s| upper(s.offload),
    },
    Variable {
        name: "OMP_TOOL",
        expected: "enabled or disabled",
        read: |s, text| {
            set(
                &mut s.tool,
                choice(text, &[("enabled", true), ("disabled", false)]),
            )
        },
        show: |s| if s.tool { "enabled" } else { "disabled" }.into(),
    },
    Variable {
        name: "OMP_TOOL_LIBRARIES",
        expected: ANYTHING,
        read: |s, text| set(&mut s.tool_libraries, Some(text.into())),
        show: |s| s.tool_libraries.clone(),
    },
    Variable {
        name: "OMP_TOOL_VERBOSE_INIT",
        expected: ANYTHING,
        read: |s, text| {
            set(
                &mut s.tool_log,
                Some(
                    choice(
                        text,
                        &[("disabled", ""), ("stdout", "stdout"), ("stderr", "stderr")],
                    )
                    .unwrap_or(text)
                    .into(),
                ),
            )
        },
        show: |s| {
            if s.tool_log.is_empty() {
                "disabled".into()
            } else {
                s.tool_log.clone()
            }
        },
    },
    Variable {
        name: "OMP_DISPLAY_ENV",
        expected: "true, false or verbose",
        read: |s, text| {
            set(
                &mut s.display,
                choice(text, &[("verbose", Some(true))])
                    .or(boolean(text).map(|shown| shown.then_some(false))),
            )
        },
        show: |s| {
            s.display
                .map_or("FALSE", |verbose| if verbose { "VERBOSE" } else { "TRUE" })
                .into()
        },
    },
    Variable {
        name: "KMP_SETTINGS",
        expected: BOOLEAN,
        read: |s, text| boolean(text).map(|shown| s.display = shown.then_some(true).or(s.display)),
        show: |s| upper(s.display == Some(true)),
    },
    Variable {
        name: "KMP_WARNINGS",
        expected: BOOLEAN,
        read: |s, text| set(&mut s.warnings, boolean(text)),
        show: |s| upper(s.warnings),
    },
    Variable {
        name: "ONWARD_OMPT_THREAD_NUM",
        expected: "task or caller",
        read: |s, text| {
            set(
                &mut s.tool_asks_about_caller,
                choice(text, &[("task", false), ("caller", true)]),
            )
        },
        show: |s| {
            if s.tool_asks_about_caller {
                "caller"
            } else {
                "task"
            }
            .into()
        },
    },
];

impl Settings {
    /// The settings that the variables from `lookup` give, and a warning for each that is malformed.
    pub(super) fn read(
        cpus: Vec<u32>,
        cores: u32,
        lookup: impl Fn(&str) -> Option<String>,
    ) -> (Self, Vec<String>) {
        let mut settings = Self::defaults(cpus, cores);
        let mut malformed = Vec::new();
        for variable in VARIABLES {
            // With `_ALL`, a standard variable holds for the host and every device.
            let for_all = std::iter::once_with(|| format!("{}_ALL", variable.name))
                .filter(|name| name.starts_with("OMP_"));
            let given = std::iter::once(variable.name.into())
                .chain(for_all)
                .find_map(|name: String| Some((lookup(&name)?, name)));
            if let Some((value, name)) = given
                && (variable.read)(&mut settings, &value).is_none()
            {
                malformed.push((variable, name, value));
            }
        }
        settings.settle();
        let warning = |(variable, name, value): (&Variable, String, String)| {
            format!(
                "{name}={value:?} is not {}; using {:?}",
                variable.expected,
                (variable.show)(&settings)
            )
        };
        let warnings = malformed.into_iter().map(warning).collect();
        (settings, warnings)
    }

    /// Prints the settings, as `OMP_DISPLAY_ENV` asks: the standard's, or all if `verbose`.
    pub fn display(&self, verbose: bool) {
        let mut text =
            format!("\nOPENMP DISPLAY ENVIRONMENT BEGIN\n  _OPENMP = '{OPENMP_VERSION}'\n");
        for variable in VARIABLES
            .iter()
            .filter(|variable| verbose || variable.name.starts_with("OMP_"))
        {
            let _ = writeln!(
                text,
                "  [host] {} = '{}'",
                variable.name,
                (variable.show)(self).escape_debug()
            );
        }
        if verbose {
            let _ = writeln!(text, "  ONWARD_VERSION = '{}'", env!("CARGO_PKG_VERSION"));
        }
        message::print(&(text + "OPENMP DISPLAY ENVIRONMENT END\n"));
    }
}

#[cfg(test)]
mod tests;
