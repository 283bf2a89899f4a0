"""Taking timings of one row on one runtime."""

import math
import os
import signal
import statistics
import subprocess
import sys
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

Program = subprocess.Popen[bytes]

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


def timings(
    command: list[str], search_folder: Path, threads: int, copies: int, count: int
) -> Generator[float, None, None]:
    """Yield `count` timings from one start of a program, which is stopped between them.

    Each is the nanoseconds for an operation, as the mean of copies that run at the same time.
    """
    env = environment(search_folder, threads)
    watched = ["timeout", "--foreground", "--signal=KILL", str(PATIENCE_SECONDS * count), *command]
    what = f"{' '.join(command)} with {threads} threads on {search_folder.name}"
    with ExitStack() as stack:
        programs = [stack.enter_context(started(watched, env)) for _ in range(copies)]
        for file in map(read_line, programs):
            if file and Path(os.fsdecode(file)).parent != search_folder:
                sys.exit(f"{what} ran on another runtime, {os.fsdecode(file)}")
        for turn in range(1, count + 1):
            time = time_once(programs, what)
            if turn == count:
                finish(programs, what)
            # Or its idle threads would spin during the next runtime's turn.
            send(programs, signal.SIGSTOP)
            yield time
            send(programs, signal.SIGCONT)


@contextmanager
def started(command: list[str], env: dict[str, str]) -> Iterator[Program]:
    """Run a program in a process group of its own, and end that afterwards."""
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, env=env, stdin=pipe, stdout=pipe, bufsize=0, process_group=0
    ) as program:
        try:
            yield program
        finally:
            send([program], signal.SIGKILL)


def time_once(programs: list[Program], what: str) -> float:
    """Have all the programs time their row now."""
    for program in programs:
        assert program.stdin
        with suppress(BrokenPipeError):  # Its status says why, below.
            program.stdin.write(b"\n")
    times = [read_line(program) for program in programs]
    if all(times):
        return statistics.mean(map(float, times))
    if (status := programs[times.index(b"")].wait()) != SCHEDULE_IGNORED:
        sys.exit(f"{what} failed with status {status}")
    return math.inf


def finish(programs: list[Program], what: str) -> None:
    """Let the programs end by themselves, so that a crash or a hang on the way out is noticed."""
    for program in programs:
        program.communicate()
        if program.returncode not in (0, SCHEDULE_IGNORED):
            sys.exit(f"{what} failed with status {program.returncode}")


def send(programs: list[Program], number: signal.Signals) -> None:
    """Signal the process group of each program that has not been waited for."""
    for program in programs:
        if program.returncode is None:
            os.killpg(program.pid, number)


def read_line(program: Program) -> bytes:
    """Return the program's next line, which is empty if it has failed."""
    assert program.stdout
    return program.stdout.readline().strip()
