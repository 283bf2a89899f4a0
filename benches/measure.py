"""Taking one timing."""

import math
import os
import statistics
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

# A timing takes a fraction of a second, so a program that is still there after this has hung.
PATIENCE_SECONDS = 60

# The status of a row whose runtime did other work than it was asked to, and so has no time.
SCHEDULE_IGNORED = 3


@dataclass(frozen=True)
class Mode:
    """How heavily the machine is loaded."""

    description: str
    threads_per_core: int
    copies: int


MODES = {
    "1x": Mode("one thread per core", 1, 1),
    "4x": Mode("four threads per core", 4, 1),
    "pair": Mode("two programs at once, each with one thread per core", 1, 2),
}


def environment(search_folder: Path, threads: int) -> dict[str, str]:
    """Return the variables that select a runtime, and leave it its default settings."""
    settings = ("OMP_", "GOMP_", "KMP_", "LD_")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(settings)}
    return kept | {"OMP_NUM_THREADS": str(threads), "LD_LIBRARY_PATH": str(search_folder)}


def time_row(command: list[str], search_folder: Path, threads: int, copies: int) -> float:
    """Return the nanoseconds for an operation, as the mean of copies that run at the same time."""
    env = environment(search_folder, threads)
    watched = ["timeout", "--foreground", "--signal=KILL", str(PATIENCE_SECONDS), *command]
    pipe = subprocess.PIPE
    with ExitStack() as stack:
        programs = [
            stack.enter_context(subprocess.Popen(watched, env=env, stdin=pipe, stdout=pipe))
            for _ in range(copies)
        ]
        loaded = {Path(os.fsdecode(read_line(program))).parent for program in programs}
        for program in programs:
            assert program.stdin
            program.stdin.close()
        times = [read_line(program) for program in programs]
    if any(program.returncode == SCHEDULE_IGNORED for program in programs):
        return math.inf
    what = f"{' '.join(command)} with {threads} threads on {search_folder.name}"
    if failures := [program.returncode for program in programs if program.returncode]:
        sys.exit(f"{what} failed with status {failures[0]}")
    if loaded != {search_folder}:
        sys.exit(f"{what} ran on another runtime, from {loaded.pop()}")
    return statistics.mean(map(float, times))


def read_line(program: subprocess.Popen[bytes]) -> bytes:
    """Return the program's next line, which is empty if it has failed."""
    assert program.stdout
    return program.stdout.readline().strip()
