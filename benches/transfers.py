#!/usr/bin/env python3
"""Print a model of the cache-line transfers on each construct's critical path, by team size.

Nothing is measured. docs/performance.md gives the rules. Onward's side follows `sync/arrivals.rs`,
`team/relay.rs` and `tasks/queue.rs`, and libomp's follows the defaults of LLVM 19.
"""

import argparse
from collections.abc import Callable

# Onward's constants of the same names.
FAN_IN = 4
DIRECT = 2 * FAN_IN
MOST_STOLEN = 32

# The radix of libomp's hypercube, in most barriers and in a reduction's.
RADIX = 4
REDUCTION_RADIX = 2

# Both runtimes leave the reduction of a team up to this size to the program's atomic instructions.
MOST_WITHOUT_TREE = 4

# A thief reads the queue's length, takes its lock, and reads its slots.
STEAL = 3


def onward_news(threads: int, pollers: int) -> int:
    """Count from the write of a team's word, which `pollers` read, until every member knows."""
    longest, num = 1 + pollers, threads - 1
    while num >= DIRECT:
        longest += 1 + min(FAN_IN, threads - DIRECT)
        num = 1 + (num - DIRECT) // FAN_IN
    return longest


def onward_tree(threads: int, per_arrival: int = 1) -> int:
    """Count the way up the tree of counters, to just before the top."""
    if threads == 1:
        return 0
    return min(threads, FAN_IN) * per_arrival + onward_tree(-(-threads // FAN_IN), per_arrival)


def onward_fork(threads: int) -> int:
    """Count from the leader's write of the job until every worker has it."""
    return onward_news(threads, min(threads, DIRECT) - 1)


def onward_join(threads: int) -> int:
    """Count the arrivals and the leader's read. A large team's counter must also be reset."""
    workers = threads - 1
    return 2 * workers if workers <= FAN_IN else onward_tree(workers) + 3


def onward_barrier(threads: int) -> int:
    """Count the arrivals, the last of which writes the news."""
    arrivals = threads - 1 if threads <= FAN_IN else onward_tree(threads)
    return arrivals + onward_news(threads, min(threads - 1, DIRECT))


def onward_reduction(threads: int) -> int:
    """Count the merges, the leader's update of the result, and the release."""
    if threads <= MOST_WITHOUT_TREE:
        return threads + onward_barrier(threads) - 1
    pollers = min(threads - 1, DIRECT)
    # The leader learns of the last arrival, fetches its own values, and updates the result.
    return onward_tree(threads, per_arrival=2) + (1 + pollers) + 2 + onward_fork(threads)


def onward_stealing(threads: int) -> int:
    """Count rounds in which each queue is robbed once. A thief's loot is its own queue."""
    queues, rounds = [threads - 1], 0
    while any(queues):
        rest = [length - 1 for length in queues if length]
        loot = [min(length // 2, MOST_STOLEN) for length in rest]
        queues = loot + [length - taken for length, taken in zip(rest, loot, strict=True)]
        rounds += 1
    return STEAL * rounds


def children(num: int, threads: int, radix: int) -> list[int]:
    """Return a thread's children in libomp's hypercube, the nearest first."""
    found: list[int] = []
    stride = 1
    while stride < threads and num % (stride * radix) == 0:
        found += range(num + stride, min(num + stride * radix, threads), stride)
        stride *= radix
    return found


def libomp_gather(threads: int, radix: int = RADIX, per_merge: int = 0, num: int = 0) -> int:
    """Count until a thread has read the flag that each of its children writes."""
    time = 0
    for child in children(num, threads, radix):
        written = libomp_gather(threads, radix, per_merge, child) + 1
        time = max(time, written) + 1 + per_merge
    return time


def libomp_release(threads: int, radix: int = RADIX, num: int = 0) -> int:
    """Count until a thread's descendants have read their flags. The farthest is written first."""
    # A worker clears its own flag before it writes another.
    time, longest = int(num != 0), 0
    for child in reversed(children(num, threads, radix)):
        time += 1
        longest = max(longest, time + 1 + libomp_release(threads, radix, child))
    return longest


def libomp_barrier(threads: int) -> int:
    """Count the way up and the way down."""
    return libomp_gather(threads) + libomp_release(threads)


def libomp_reduction(threads: int) -> int:
    """Count as for Onward. A merge reads where the child's values are, and then the values."""
    if threads <= MOST_WITHOUT_TREE:
        return threads + libomp_barrier(threads) - 1
    gather = libomp_gather(threads, REDUCTION_RADIX, per_merge=2)
    return gather + 1 + libomp_release(threads, REDUCTION_RADIX)


def libomp_stealing(threads: int) -> int:
    """Count one steal for each task, all from the same queue."""
    return STEAL * (threads - 1)


ROWS: dict[str, tuple[Callable[[int], int], Callable[[int], int]]] = {
    "Fork": (onward_fork, libomp_release),
    "Join": (onward_join, libomp_gather),
    "Barrier": (onward_barrier, libomp_barrier),
    "Reduction and its barrier": (onward_reduction, libomp_reduction),
    "A task for each idle thread, from one queue": (onward_stealing, libomp_stealing),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("threads", nargs="*", type=int, default=[2, 8, 32, 128, 512])
    sizes = parser.parse_args().threads
    if min(sizes) < 2:
        parser.error("a team has at least two threads")
    print("| Onward / libomp, by threads |", " | ".join(map(str, sizes)), "|")
    print("|---|" + "---:|" * len(sizes))
    for name, (ours, theirs) in ROWS.items():
        print(f"| {name} |", " | ".join(f"{ours(n)} / {theirs(n)}" for n in sizes), "|")
