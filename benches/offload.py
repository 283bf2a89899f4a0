#!/usr/bin/env python3
"""Time five kernels on an Nvidia GPU: in CUDA, and from each compiler on its runtime and Onward's.

Building needs what scripts/test-gpu does. Running needs a GPU, libgomp-plugin-nvptx1 and
libomptarget. The programs take turns, and a cell is the median of the repetitions.
"""

import argparse
import os
import subprocess
from collections import defaultdict
from pathlib import Path
from statistics import median

HERE = Path(__file__).resolve().parent
# GCC 12 would have any ptxas on PATH check its code, for a GPU that CUDA 12 has dropped.
GCC = ["gcc-12", "-O3", "-no-pie", "-foffload=nvptx-none", "-foffload-options=-Wa,--no-verify"]
CLANG = ["clang-19", "-O3", "-fopenmp", "-foffload-lto", "-Wno-unknown-cuda-version"]
# The runtime that each is linked to, and its title.
PROGRAMS = {
    "openacc": ("libgomp", "GCC, OpenACC"),
    "target": ("libgomp", "GCC, `target`"),
    "simd": ("libgomp", "GCC, `target` with `simd`"),
    "clang": ("libomptarget", "Clang, `target`"),
}
WATCHDOG = ["timeout", "--signal", "KILL", "30"]


def build(folder: Path, architecture: str) -> None:
    """Compile each program, unless that has been done."""
    toolkit = os.environ.get("CUDA_12", "/usr/local/cuda")
    commands = {
        "cuda": ["nvcc", "-O3", f"-arch={architecture}"],
        "openacc": [*GCC, "-fopenacc"],
        "target": [*GCC, "-fopenmp"],
        "simd": [*GCC, "-fopenmp", "-DSIMD=simd"],
        "clang": [*CLANG, f"--offload-arch={architecture}", f"--cuda-path={toolkit}"],
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, command in commands.items():
        source = HERE / ("offload.cu" if name == "cuda" else "offload.c")
        if not (folder / name).exists():
            subprocess.run([*command, str(source), "-o", str(folder / name)], check=True)


def measure(commands: dict[str, list[str]], repetitions: int) -> dict[str, dict[str, float]]:
    """The microseconds that each command takes for each kernel."""
    times: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    environment = os.environ | {"OMP_TARGET_OFFLOAD": "mandatory", "ACC_DEVICE_TYPE": "nvidia"}
    for row, command in [*commands.items()] * repetitions:
        output = subprocess.check_output([*WATCHDOG, *command], env=environment, text=True)
        for kernel, time in map(str.split, output.splitlines()):
            times[row][kernel].append(float(time))
    return {row: {kernel: median(each) for kernel, each in times[row].items()} for row in times}


def main() -> None:
    """Print a table of the times, and of each over CUDA's."""
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--binaries", type=Path, default=HERE.parent / "target/benches/offload", metavar="DIR")
    add("--build-only", action="store_true", help="to take the binaries to another machine")
    add("--architecture", default="sm_90", help="of the GPU; default: sm_90")
    add("--onward", default=str(HERE.parent / "target/release/onward"), metavar="FILE")
    add("--repetitions", type=int, default=3, metavar="N", help="default: 3")
    options = parser.parse_args()
    folder = options.binaries.resolve()
    build(folder, options.architecture)
    if options.build_only:
        return
    commands = {"CUDA": [str(folder / "cuda")]}
    for name, (peer, title) in PROGRAMS.items():
        commands[f"{title}: {peer}"] = [str(folder / name)]
        commands[f"{title}: Onward"] = [options.onward, "run", "--", str(folder / name)]
    rows = measure(commands, options.repetitions)
    cuda = rows["CUDA"]
    print("| |", " | ".join(cuda), "|")
    print("|---|", "---:|" * len(cuda), sep="")
    for row, times in rows.items():
        cells = [f"{time:,.0f} ({time / cuda[kernel]:.1f})" for kernel, time in times.items()]
        print(f"| {row} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
