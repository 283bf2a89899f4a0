"""The runtimes that are compared, and the binaries that they all run."""

import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

SOURCES = Path(__file__).resolve().parent
ROOT = SOURCES.parent
WORK = ROOT / "target" / "benches"

COMPILERS = {"gcc": ["gcc"], "clang": ["clang-19", "clang"]}

# Each peer's conda-forge package, its library there, and the compilers whose binaries it can run.
PEERS = {
    "libgomp-12": ("libgomp=12", "libgomp.so.1.0.0", ("gcc",)),
    "libgomp-16": ("libgomp=16", "libgomp.so.1.0.0", ("gcc",)),
    "libomp-23": ("llvm-openmp=23", "libomp.so", ("gcc", "clang")),
}

# What binaries from GCC, Debian's Clang and other Clangs ask the loader for, and what Onward's hook
# gives a wheel in place of its own runtime. The hook can put a peer there just as well.
WANTED_NAMES = ["libgomp.so.1", "libomp.so.5", "libomp.so", "libgomp-onward.so.1"]
AUDIT_MODULES = ("onward-hook.so", "onward-tls.so", "onward-tls.so")


@dataclass(frozen=True)
class Runtime:
    """An OpenMP runtime, under the name of its column."""

    name: str
    library: Path
    compilers: tuple[str, ...] = tuple(COMPILERS)
    launcher: tuple[str, ...] = ()

    def make_folder(self, parent: Path) -> Path:
        """Make a folder that, as LD_LIBRARY_PATH, puts this runtime under any binary."""
        folder = parent / self.name
        folder.mkdir()
        for name in WANTED_NAMES:
            (folder / name).symlink_to(self.library)
        for name in set(AUDIT_MODULES):
            (folder / name).symlink_to(ROOT / "target" / "library" / name)
        return folder


def find_tool(names: list[str]) -> str:
    """Return the first of these programs that is installed."""
    return next(filter(None, map(shutil.which, names)), None) or sys.exit(
        f"benches/run needs one of these on PATH: {', '.join(names)}"
    )


def peer(name: str) -> Runtime:
    """Return a peer, and fetch it if this is the first time."""
    package, file, compilers = PEERS[name]
    prefix = WORK / name
    library = prefix / "lib" / file
    if not library.exists():
        conda = find_tool(["micromamba", "mamba", "conda"])
        flags = ["--quiet", "--yes", "--no-deps", "--override-channels", "--channel=conda-forge"]
        subprocess.run([conda, "create", *flags, "--prefix", prefix, package], check=True)
    return Runtime(name, library.resolve(), compilers)


def build_onward() -> Path:
    """Build the library from this checkout, and return its path."""
    return Path(subprocess.check_output(["cargo", "library"], cwd=ROOT, text=True).strip())


def build_watcher() -> tuple[str, ...]:
    """Build the command, and return the words that watch a program and leave it its runtime."""
    build = ["cargo", "build", "--release", "--package=onward-cli", "--target-dir=target"]
    subprocess.run(build, cwd=ROOT, check=True)
    return (str(ROOT / "target" / "release" / "onward"), "run", "--runtime=system", "--")


def prepare(suite: str, compiler: str) -> list[str]:
    """Return the command that runs a suite's rows."""
    if suite != "training":
        return [str(build_binary(suite, compiler))]
    subprocess.run(ROOT / "scripts" / "setup", check=True)
    python = ROOT / "target" / "venv" / "bin" / "python"
    modules = ":".join(f"$LD_LIBRARY_PATH/{name}" for name in AUDIT_MODULES)
    hooked = f'LD_AUDIT="{modules}" exec "$@"'
    return ["sh", "-c", hooked, "sh", str(python), str(SOURCES / "training.py")]


def build_binary(suite: str, compiler: str) -> Path:
    """Compile a suite of rows, unless its binary is newer than its sources."""
    binary = WORK / f"{suite}-{compiler}"
    sources = [SOURCES / f"{suite}.c", SOURCES / "harness.c"]
    newest = max(file.stat().st_mtime for file in [*sources, SOURCES / "harness.h"])
    if not binary.exists() or binary.stat().st_mtime < newest:
        WORK.mkdir(parents=True, exist_ok=True)
        # A search path in the binary must be the kind that LD_LIBRARY_PATH overrides.
        flags = ["-O2", "-g", "-Wall", "-fopenmp", "-Wl,--enable-new-dtags", "-lm", "-ldl"]
        flags.append("-DUSES_HOST_TEAM")
        subprocess.run([find_tool(COMPILERS[compiler]), *sources, *flags, "-o", binary], check=True)
    return binary
