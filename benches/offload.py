#!/usr/bin/env python3
"""Measure offloading to an Nvidia GPU against libgomp, with the same binaries.

Building needs gcc-12-offload-nvptx, and running needs libgomp-plugin-nvptx1 and a GPU. The runtimes
take turns, and a cell is the median of the repetitions.
"""

import argparse
import os
import subprocess
from collections import defaultdict
from pathlib import Path

import contenders
from table import Table, Timings

HERE = Path(__file__).resolve().parent
MODELS = {"OpenACC": "-fopenacc", "OpenMP": "-fopenmp"}


def build(folder: Path) -> None:
    """Compile the benchmark for each model, unless that has been done."""
    folder.mkdir(parents=True, exist_ok=True)
    sources = [HERE / "offload.c", HERE / "harness.c"]
    for model, flag in MODELS.items():
        if not (folder / model).exists():
            flags = ["-O2", "-no-pie", flag, "-foffload=nvptx-none"]
            subprocess.run(["gcc-12", *flags, *sources, "-o", folder / model], check=True)


def measure(binary: Path, library: Path, options: argparse.Namespace) -> dict[str, Timings]:
    """Time each row on both runtimes."""
    usual = os.environ.get("LD_LIBRARY_PATH", "")
    paths = {"libgomp": usual, "onward": f"{library.parent}:{usual}".rstrip(":")}
    rows: dict[str, Timings] = defaultdict(lambda: defaultdict(list))
    for runtime, path in [*paths.items()] * options.repetitions:
        command = [str(binary), "all", str(options.seconds)]
        environment = os.environ | {"LD_LIBRARY_PATH": path}
        for line in subprocess.check_output(command, env=environment, text=True).splitlines():
            time, row = line.split(maxsplit=1)
            rows[row][runtime].append(float(time))
    return rows


def main() -> None:
    """Print a table for each model."""
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--binaries", type=Path, default=HERE.parent / "target/benches/offload", metavar="DIR")
    add("--build-only", action="store_true", help="to take the binaries to another machine")
    add("--library", type=Path, metavar="FILE", help="default: built from this checkout")
    add("--repetitions", type=int, default=3, metavar="N", help="default: 3")
    add("--seconds", type=float, default=0.2, metavar="S", help="of each timing; default: 0.2")
    options = parser.parse_args()
    build(options.binaries)
    if options.build_only:
        return
    library = (options.library or contenders.build_onward()).resolve()
    # The loader would otherwise fall back on libgomp, and the table would compare it with itself.
    if not library.with_name("libgomp.so.1").exists():
        parser.error(f"{library.parent} is no folder from `onward install`: it lacks libgomp.so.1")
    for model in MODELS:
        rows = measure(options.binaries.resolve() / model, library, options)
        table = Table(model, ["libgomp"], ["onward"])
        for row, timings in rows.items():
            table.add_row(row, timings)


if __name__ == "__main__":
    main()
