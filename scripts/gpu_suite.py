#!/usr/bin/env python3
"""Score `onward` on a real GPU, or record the core files that the tests use where there is none.

A case is one file in crates/onward-gpu/tests/kernels, which opens with two lines:

  expect: [proved] KIND|KIND   `onward run` ends it, and the first finding is of such a kind and
                               points at every line that is marked STUCK
  expect: healthy              `onward attach` accuses nothing, and the program then finishes
  builds: lines debug bare     with -lineinfo, with -G, with neither

The kind `stalled` is for a loop whose cause shows only if some thread is stopped while it has the
word that it read. That is allowed on a GPU, but a recording must show the cause.

Cases run one at a time, and the suite stops if one leaves the GPU busy. It needs nvcc, nvdisasm and
cuda-gdb, a GPU of compute capability 9.0 or later, and for one case PyTorch with Triton.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import lzma
import os
import re
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

TESTS = Path(__file__).resolve().parent.parent / "crates/onward-gpu/tests"
BUILDS = {"lines": ["-O3", "-lineinfo"], "debug": ["-G"], "bare": ["-O3"]}
WATCHDOG = ["timeout", "-s", "KILL", "30"]
OUT_OF_TIME = 124
SETTLING = 0.2  # Seconds in which a launched kernel comes to where it stays.
# The least that a dump can hold, so that the tests rely on nothing more.
LIGHTEST = (
    "skip_nonrelocated_elf_images,skip_global_memory,skip_shared_memory,skip_local_memory,"
    "skip_constbank_memory,skip_abort"
)


@dataclass(frozen=True)
class Case:
    source: Path
    build: str
    expect: str

    @property
    def name(self) -> str:
        return f"{self.source.stem}.{self.build}"

    def compile(self, scratch: Path) -> list[str]:
        """The command that runs it."""
        if self.source.suffix == ".py":
            # Loading PyTorch from a cold disk would use up most of the watchdog's time.
            subprocess.run([sys.executable, "-c", "import torch, triton"], check=True)
            return [sys.executable, str(self.source)]
        program = str(scratch / self.name)
        flags = ["-std=c++17", "-arch=native", "-g", *BUILDS[self.build]]
        subprocess.run(["nvcc", *flags, "-o", program, self.source], check=True)
        return [program]


def cases(folder: Path) -> Iterator[Case]:
    for source in sorted([*folder.glob("*.cu"), *folder.glob("*.py")]):
        header = dict(re.findall(r"^\W+ (expect|builds): (.*)$", source.read_text(), re.MULTILINE))
        yield from (Case(source, build, header["expect"]) for build in header["builds"].split())


def eventually(condition: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + 10
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


def gpu_users() -> set[str]:
    query = ["nvidia-smi", "--query-compute-apps=pid", "--format=csv,noheader"]
    return set(subprocess.run(query, capture_output=True, text=True, check=True).stdout.split())


@contextlib.contextmanager
def launched(command: list[str], env: dict[str, str]) -> Iterator[tuple[int, Callable[[], int]]]:
    """The id of a program whose kernel is under way, and a way to wait for its status."""
    with subprocess.Popen(
        [*WATCHDOG, *command],
        env=os.environ | env,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as watchdog:
        try:
            assert watchdog.stdout
            if not any(line == b"launched\n" for line in watchdog.stdout):
                raise RuntimeError(f"{command} launched no kernel")
            time.sleep(SETTLING)
            children = Path(f"/proc/{watchdog.pid}/task/{watchdog.pid}/children")
            yield int(children.read_text()), watchdog.wait
        finally:
            watchdog.terminate()


def try_stuck(case: Case, command: list[str], onward: str, report: Path) -> str:
    """Why the outcome is wrong, or nothing if it is right."""
    limits = ["--stall", "0.5s", "--timeout", "20s"]
    run = [*WATCHDOG, onward, "run", *limits, "--json", str(report), "--", *command]
    if (status := subprocess.call(run, stdout=subprocess.DEVNULL)) != OUT_OF_TIME:
        return f"status {status}"
    if not (findings := json.loads(report.read_text())["findings"]):
        return "no finding"
    first = findings[0]
    if first["kind"] not in case.expect.split()[-1].split("|"):
        return f"kind is {first['kind']}"
    if first["kind"] == "stalled":
        return ""
    if case.expect.startswith("proved") and not first["proved"]:
        return "not proved"
    lines = enumerate(case.source.read_text().splitlines(), 1)
    stuck = {number for number, line in lines if "STUCK" in line and case.build != "bare"}
    shown = {at["line"] for at in first["locations"] if at["file"] == str(case.source)}
    return f"does not point at lines {stuck - shown}" if stuck - shown else ""


def try_healthy(command: list[str], onward: str, report: Path) -> str:
    with launched(command, {}) as (pid, wait):
        status = subprocess.call([*WATCHDOG, onward, "attach", str(pid), "--json", report])
        if status != 0:
            return f"attach gave status {status}"
        if not any("kernel" in it["who"] for it in json.loads(report.read_text())["groups"]):
            return "attach did not see the kernel"
        return f"the program ended with status {status}" if (status := wait()) else ""


def without_other_modules(core: bytes) -> bytes:
    """A core file with only the cubins of its running kernels. The rest are NVIDIA's."""
    # The numbers and the layout are those in crates/onward-gpu/src/corefile/format.rs.
    cubin, grids, modules = (0x8000_0000 + kind for kind in (7, 12, 16))
    (table,) = struct.unpack_from("<Q", core, 40)
    places = range(table, len(core), 64)
    headers = [struct.unpack_from("<4xI16xQQII8xQ", core, at) for at in places]
    running = {
        core[at + 32 : at + 40]
        for kind, start, size, _, _, entry_size in headers
        if kind == grids
        for at in range(start, start + size, entry_size)
    }
    kept = bytearray(core)
    for at, (kind, start, size, link, index, _) in zip(places, headers, strict=True):
        if kind == cubin and headers[link][0] == modules:
            handle = headers[link][1] + index * headers[link][5]
            if core[handle : handle + 8] not in running:
                kept[start : start + size] = bytes(size)
                struct.pack_into("<Q", kept, at + 32, 0)
    return bytes(kept)


def record(case: Case, command: list[str], folder: Path, scratch: Path) -> str:
    pipe, core = scratch / f"{case.name}.pipe", scratch / f"{case.name}.core"
    settings = {
        "CUDA_ENABLE_USER_TRIGGERED_COREDUMP": "1",
        "CUDA_COREDUMP_PIPE": str(pipe),
        "CUDA_COREDUMP_FILE": str(core),
        "CUDA_COREDUMP_GENERATION_FLAGS": LIGHTEST,
    }
    with launched(command, settings) as (_, wait):
        pipe.write_text("1")
        wait()
    packed = lzma.compress(without_other_modules(core.read_bytes()))
    (folder / f"{core.name}.xz").write_bytes(packed)
    return ""


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--onward", default="target/release/onward")
    parser.add_argument("--only", default="", metavar="REGEX", help="cases whose name matches")
    parser.add_argument(
        "--record",
        type=Path,
        metavar="FOLDER",
        help="compile a copy of the kernels in this folder, whose path the recordings will hold",
    )
    args = parser.parse_args()
    chosen = [it for it in cases(args.record or TESTS / "kernels") if re.search(args.only, it.name)]
    others, failed = gpu_users(), 0
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(os.cpu_count()) as pool:
        scratch, report = Path(name), Path(name) / "report.json"
        commands = list(pool.map(lambda case: case.compile(scratch), chosen))
        for case, command in zip(chosen, commands, strict=True):
            if args.record:
                why = record(case, command, TESTS / "recordings", scratch)
            elif case.expect.startswith("healthy"):
                why = try_healthy(command, args.onward, report)
            else:
                why = try_stuck(case, command, args.onward, report)
            print(f"FAIL {case.name}: {why}" if why else f"ok   {case.name}", flush=True)
            failed += bool(why)
            if not eventually(lambda: gpu_users() <= others):
                sys.exit(f"the GPU is still in use after {case.name}")
    print(f"{len(chosen) - failed} passed, {failed} failed")
    return 0 if chosen and not failed else 1


if __name__ == "__main__":
    sys.exit(main())
